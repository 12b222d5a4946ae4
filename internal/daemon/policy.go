package daemon

import (
	"time"

	"github.com/fwlog/fwlog/internal/judge"
)

// policyFile follows policy.toml. Until an approver is enrolled, an edit takes
// effect with the next call.
type policyFile struct {
	path string
	// broken is the last text that did not parse, so that it is not parsed for
	// every call. The sequencer's turn guards it.
	broken policyText
}

type policyText struct {
	text string
	err  error
}

// read looks at the content, since an edit need not change the size or the time.
func (p *policyFile) read() policyText {
	text, err := judge.ReadPolicy(p.path)
	return policyText{text, err}
}

// adopt puts what was read in force if it differs and may, and returns a
// warning if it is broken.
func (p *policyFile) adopt(page *judge.Page, file policyText, now time.Time) (warning string) {
	if file.err != nil {
		return judge.BrokenPolicy(p.path, file.err)
	}
	if file.text == page.State.Policy.Text {
		return ""
	}
	if page.State.Authority.Enrolled() {
		return "fwlog: " + p.path + " was edited but is not in force; to put it in force, run 'fwlog policy apply'"
	}
	if p.broken.err == nil || p.broken.text != file.text {
		leaf, detail, err := judge.PolicyEvent(file.text)
		if err == nil {
			leaf.Time = now
			_, err = page.Add(leaf, detail)
		}
		if err == nil {
			return ""
		}
		p.broken = policyText{file.text, err}
	}
	return judge.BrokenPolicy(p.path, p.broken.err)
}

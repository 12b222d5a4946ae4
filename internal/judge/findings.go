package judge

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/scan"
	"github.com/fwlog/fwlog/projections"
)

// maxQueuedMail is how many messages of one result enter the queue.
const maxQueuedMail = 32

// scanResult records the findings in a result, and takes out what the model should
// not see. It returns the hidden text that makes the session untrusted, in words, or "".
func (j *Judge) scanResult(o *observation, outside bool) (hidden string) {
	in := &o.in
	layers := sync.OnceValue(j.layersInForce)
	cleans := func() bool { return in.CanReplace && layers().Own.CleansResults() }
	// A server may return each message twice, as text and as structured content.
	stubs := map[events.Digest]string{}
	cleaner := scan.Cleaner{Local: !outside, Withhold: func(m scan.Message) string {
		s := suspectMail(m)
		digest := j.contentDigest(s.kind, s.identity...)
		if _, seen := stubs[digest]; !seen {
			stubs[digest] = ""
			if cleans() {
				stubs[digest] = j.withholdMail(o, s)
			}
		}
		return stubs[digest]
	}}
	if in.Call.Kind != effect.MCP {
		cleaner.Unshown = unshown
	}

	var found []scan.Finding
	if in.Result == nil {
		_, found = cleaner.CleanText(in.Output)
	} else if o.replacement, found = cleaner.Clean(in.Result); o.replacement != nil && !cleans() {
		o.replacement = nil
	}
	o.result.SuspectMail = len(stubs)
	var worst scan.Finding
	for _, f := range found {
		removes := cleaner.Removes(f)
		if removes || f.Instructs {
			o.result.Findings = tally(o.result.Findings, f, removes && o.replacement != nil)
		}
		if removes && !worst.Instructs {
			worst, hidden = f, f.String()
		}
	}
	if hidden == "" || !layers().Own.ScanOnlyLogs() {
		return hidden
	}
	if layers().ExcusesHiddenText() {
		o.result.Excused = hidden
	}
	return ""
}

func tally(sums []events.Finding, f scan.Finding, removed bool) []events.Finding {
	i := slices.IndexFunc(sums, func(sum events.Finding) bool { return sum.Kind == f.Kind })
	if i < 0 {
		i, sums = len(sums), append(sums, events.Finding{Kind: f.Kind, Removed: removed})
	}
	sums[i].Count++
	sums[i].Instructs = sums[i].Instructs || f.Instructs
	return sums
}

// layersInForce returns the policies in force. In place of one that does not parse it
// returns the defaults, which remove all.
func (j *Judge) layersInForce() policy.Layers {
	var layers policy.Layers
	var err error
	j.log.Read(func(state *projections.State) { layers, err = j.foresight.layers(state, policy.File{}) })
	if err != nil {
		return policy.Layers{Own: &policy.Policy{}}
	}
	return layers
}

func suspectMail(m scan.Message) suspect {
	s := suspect{kind: events.ContentMail, name: "from " + senderOf(m.From), findings: m.Reasons, text: scan.Reveal(m.Text)}
	for _, part := range m.Identity {
		s.identity = append(s.identity, []byte(part))
	}
	return s
}

// senderOf returns the address in a From header. The rest is a stranger's free text.
func senderOf(from string) string {
	const longestAddress = 254
	words := strings.FieldsFunc(from, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`<>",()`, r) })
	for _, word := range slices.Backward(words) {
		if strings.Contains(word, "@") && len(word) <= longestAddress {
			return word
		}
	}
	return "an unknown sender"
}

// withholdMail returns the stub that stands for a message, or "" if a person has released it.
func (j *Judge) withholdMail(o *observation, s suspect) (stub string) {
	queued := len(o.withheld)
	id, released := j.withhold(o, s)
	why := strings.Join(s.findings, "; ")
	switch {
	case released:
		return ""
	case queued == maxQueuedMail:
		o.withheld = o.withheld[:queued]
		return fmt.Sprintf("[fwlog withheld this message: %s. Too many were withheld at once; read this one by itself to put it before a person.]", why)
	}
	return fmt.Sprintf("[fwlog withheld this message: %s. A person can read it with 'fwlog queue show %s', and release it. Go on without it.]", why, id)
}

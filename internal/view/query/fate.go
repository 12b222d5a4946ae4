package query

import (
	"bytes"
	"crypto/sha256"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
)

// A Fate is what became of a tool call.
type Fate uint8

// The fates. A call is Unknown while it runs, when the person said no in the
// agent's own prompt, and when the agent never reported back. No result comes of
// what a sandbox's proxy lets through, so that has only Passed.
const (
	Unknown Fate = iota
	Ran
	Failed
	Refused
	Passed
)

func (f Fate) String() string {
	return [...]string{"unknown", "ran", "failed", "refused", "passed"}[f]
}

// Declined reports whether a decision asked the person, and no result shows a yes.
func (r Row) Declined() bool { return r.Fate == Unknown && r.Enforced && r.Verdict == events.Ask }

// Fates remembers how calls ended, in about a byte an event. The zero value is
// ready to use.
type Fates struct {
	pages map[uint64]*[fatePage]Fate
	// withheld holds the calls whose result has no detail to name its decision.
	withheld map[callKey]struct{}
}

const fatePage = 512

type callKey [12]byte

func keyOf(leaf events.Leaf) callKey {
	sum := sha256.Sum256([]byte(leaf.Session + "\x00" + leaf.Call))
	return callKey(sum[:])
}

// Note learns from e, if it says how a call ended.
func (f *Fates) Note(e events.Event) {
	if result, ok := e.Detail.(*events.Result); ok {
		f.set(result.Decision, fateOf(result.Status))
	} else if late, ok := e.Detail.(*events.Undelivered); ok {
		f.set(late.Decision, Refused)
	} else if e.Type == events.TypeResult && e.Call != "" {
		if f.withheld == nil {
			f.withheld = make(map[callKey]struct{})
		}
		f.withheld[keyOf(e.Leaf)] = struct{}{}
	}
}

// NoteRecord is Note for a scan, which decodes as little as it can.
func (f *Fates) NoteRecord(record events.Record) {
	isResult := bytes.Contains(record.Leaf, []byte(`"type":"result"`))
	if !isResult && !bytes.Contains(record.Leaf, []byte(`"type":"undelivered"`)) {
		return
	}
	var result struct {
		Decision uint64        `json:"decision"`
		Status   events.Status `json:"status"`
	}
	if isResult && json.Unmarshal(record.Detail, &result) == nil {
		f.set(result.Decision, fateOf(result.Status))
	} else if e, err := record.Decode(); err == nil {
		f.Note(e)
	}
}

func (f *Fates) set(decision uint64, fate Fate) {
	if f.pages == nil {
		f.pages = make(map[uint64]*[fatePage]Fate)
	}
	page := f.pages[decision/fatePage]
	if page == nil {
		page = new([fatePage]Fate)
		f.pages[decision/fatePage] = page
	}
	// A result outranks all else, in whichever order a scan meets them.
	if fate != Refused || page[decision%fatePage] == Unknown {
		page[decision%fatePage] = fate
	}
}

func (f *Fates) at(decision uint64) Fate {
	if page := f.pages[decision/fatePage]; page != nil {
		return page[decision%fatePage]
	}
	return Unknown
}

func (f *Fates) ran(decision uint64) bool { return f.at(decision) == Ran || f.at(decision) == Failed }

func fateOf(status events.Status) Fate {
	switch status {
	case events.Succeeded:
		return Ran
	case "": // it only records a taint, and no call
		return Unknown
	default:
		return Failed
	}
}

// Of returns the fate of the call that e decides or reports on. A result
// outranks the verdict: a call that ran in spite of a refusal shows as run.
func (f *Fates) Of(e events.Event) Fate {
	if result, ok := e.Detail.(*events.Result); ok {
		return fateOf(result.Status)
	}
	fate := f.noted(e)
	if fate == Unknown && e.Enforced && e.Verdict.Stricter(events.Ask) {
		return Refused
	}
	if fate == Unknown && e.Type == events.TypeDecision && e.Agent == events.SandboxAgent {
		return Passed
	}
	return fate
}

// noted returns what later events said of the call that decision judged.
func (f *Fates) noted(decision events.Event) Fate {
	if len(f.withheld) > 0 {
		if _, ran := f.withheld[keyOf(decision.Leaf)]; ran {
			return Ran
		}
	}
	return f.at(decision.Seq)
}

package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/scan"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
)

const (
	// MaxOffer is how many parts one offer may have, so that its events fit a commit.
	MaxOffer = 32
	// maxPins is how many parts of one server are remembered.
	maxPins = 4096
)

// NoInstructions is pinned for a server that has none, so that any it gains are a change.
const NoInstructions = `""`

// A Part is something that an MCP server offers, or the way that it is started.
type Part struct {
	Kind events.PinKind `json:"kind"`
	Name string         `json:"name,omitzero"`
	// Definition is all of it, in JSON.
	Definition jsontext.Value `json:"definition"`
	Writes     bool           `json:"writes,omitzero"`
}

// Definitions keeps the redacted text of pinned parts, against which a change is shown.
type Definitions interface {
	Save(digest events.Digest, text string) error
	// Load returns "" for a text that it does not have.
	Load(digest events.Digest) string
}

// RuleOffer pins the parts of a server. For each part it returns the id of the hold
// that it waits under, or "" if it may be used.
func (j *Judge) RuleOffer(agent string, now time.Time, server string, parts []Part) (holds []string, err error) {
	// Two clients that start at once must not both have first sight of a part.
	j.pinning.Lock()
	defer j.pinning.Unlock()

	o := &observation{leaf: events.Leaf{Time: now, Agent: agent}}
	changed := &events.Pins{Server: j.label("", server)}
	holds = make([]string, len(parts))
	for i, part := range parts {
		if holds[i], err = j.observePart(o, changed, part); err != nil {
			return nil, err
		}
	}
	if len(changed.Parts)+len(o.withheld) == 0 {
		return holds, nil
	}
	var enforced bool
	err = j.log.Do(func(page *book.Page) error {
		if len(page.State.Pins[changed.Server])+len(changed.Parts) > maxPins {
			return fmt.Errorf("the server %s has offered more than %d tools; wrap it under another name", changed.Server, maxPins)
		}
		if err := j.AdoptPolicy(page, now); err != nil {
			return err
		}
		layers, err := j.policies.InForce(page.State, events.Facts{})
		if err != nil {
			return err
		}
		enforced = layers.Enforced(page.State, now)
		if len(changed.Parts) > 0 {
			if _, err := page.Add(o.leaf, changed); err != nil {
				return err
			}
		}
		return o.recordWithheld(page)
	})
	if err != nil {
		return nil, err
	}
	j.followWithheld(o)
	if !enforced {
		clear(holds)
	}
	return holds, nil
}

// observePart adds part to changed unless it is as it last was, and withholds it
// unless it is trusted.
func (j *Judge) observePart(o *observation, changed *events.Pins, part Part) (hold string, err error) {
	// Numbers keep their spelling, since large ones would otherwise be rounded.
	definition := part.Definition.Clone()
	if err := definition.Format(lenient, jsontext.ReorderRawObjects(true), jsontext.WithIndent("  ")); err != nil {
		return "", err
	}
	s := suspect{kind: events.ContentTool, identity: [][]byte{[]byte(changed.Server), []byte(part.Kind), []byte(part.Name), definition}}
	seen := events.Pin{Kind: part.Kind, Name: j.partName(part.Name), Digest: j.contentDigest(s.kind, s.identity...), Writes: part.Writes}

	var pin projections.Pin
	var known, trusted bool
	j.log.Read(func(state *projections.State) {
		pins := state.Pins[changed.Server]
		if i := slices.IndexFunc(pins, func(p projections.Pin) bool { return p.Kind == seen.Kind && p.Name == seen.Name }); i >= 0 {
			pin, known, trusted = pins[i], true, state.Trusts(pins[i], seen.Digest)
			if state.Trusts(pin, pin.Digest) {
				pin.Before = pin.Digest
			}
		}
	})
	// Instructions that are taken away need nobody's yes.
	if trusted && pin.Digest == seen.Digest || known && string(definition) == NoInstructions {
		return "", nil
	}
	for _, finding := range scan.JSON(definition) {
		// Instructions are meant to be wording aimed at an agent, and no model reads a launch command.
		if part.Kind == events.PinTool || part.Kind == events.PinInstructions && (finding.Hidden() || scan.Subverts(finding.Says)) {
			s.findings = append(s.findings, finding.String())
		}
	}
	seen.Flagged = len(s.findings) > 0
	text := j.scrub("", scan.Reveal(string(definition))) + "\n"
	if pin.Digest != seen.Digest {
		changed.Parts = append(changed.Parts, seen)
	}
	var before string
	if store := j.config.Definitions; store != nil {
		if err := store.Save(seen.Digest, text); err != nil {
			return "", err
		}
		before = store.Load(pin.Before)
	}
	if trusted || !known && !seen.Flagged {
		return "", nil
	}

	s.name, s.findings = describePart(changed.Server, seen), slices.Compact(s.findings)
	if !pin.Before.IsZero() {
		s.findings = slices.Insert(s.findings, 0, "it has changed since it was pinned")
	}
	if before == "" || before == text {
		s.text = text
	} else {
		s.diff = udiff.Unified("pinned", "now", before, text)
	}
	hold, _ = j.withhold(o, s)
	return hold, nil
}

func (j *Judge) partName(name string) string { return cut(j.label("", name), maxArgument) }

// describePart names a part of a server for a person.
func describePart(server string, pin events.Pin) string {
	switch {
	case pin.Kind == events.PinTool:
		return server + ": " + pin.Name
	case pin.Kind == events.PinInstructions:
		return server + ": its instructions"
	case pin.Name == "":
		return server + ": its launch command"
	}
	return server + ": its launch command in " + pin.Name
}

// recallPin gives an MCP call what is pinned of its tool, and returns the hold under
// which that waits, if it does.
func (j *Judge) recallPin(call *effect.Call) (hold string) {
	if call.Kind != effect.MCP {
		return ""
	}
	server := &call.Server
	tool := plainName(j.partName(server.Tool))
	j.log.Read(func(state *projections.State) {
		for name, pins := range state.Pins {
			if plainName(name) != plainName(server.Name) {
				continue
			}
			for _, pin := range pins {
				if pin.Kind != events.PinTool || plainName(pin.Name) != tool {
					continue
				}
				server.Writes = server.Writes || pin.Writes
				if !state.Trusts(pin, pin.Digest) {
					hold = events.HoldID("", pin.Digest)
				}
			}
		}
	})
	return hold
}

var punctuation = strings.NewReplacer("-", "", "_", "", ".", "", " ", "", "/", "")

// plainName spells the name of a server or a tool in one way. Agents rewrite its punctuation.
func plainName(name string) string { return strings.ToLower(punctuation.Replace(name)) }

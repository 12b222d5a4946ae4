// Package bundle spells the lines of an export. Package ledger decides which
// lines to write, and package verify what they prove. docs/format.md specifies
// both.
package bundle

import (
	"bytes"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
)

const (
	// Format names this version of the format, in the first line.
	Format = "fwlog-bundle/1"
	// MaxLine is the longest line, in bytes. It holds any event in base64.
	MaxLine = 256 << 10
	// MaxCosigned is the most cosigned heads in a bundle.
	MaxCosigned = 64

	leafPrefix   = `{"leaf":`
	detailPrefix = `,"detail":`
	// seam is where the leaf of an event's line ends and its detail begins.
	seam = `}` + detailPrefix + `{`
)

var errSpelling = errors.New("it is not a line of a bundle, exactly as fwlog writes one")

// A Line is one line of a bundle. Exactly one of its fields is set.
type Line struct {
	Header   *Header        `json:"bundle,omitzero"`
	Cosigned *Cosigned      `json:"cosigned,omitzero"`
	Event    *events.Record `json:"-"`
	Head     string         `json:"head,omitzero"`
	Skip     *Skip          `json:"skip,omitzero"`
	// A home's export ends in a Manifest, and a copy in a Checksum.
	Manifest *Manifest   `json:"manifest,omitzero"`
	Checksum events.Hash `json:"checksum,omitzero"`
}

// A Header says what a bundle holds.
type Header struct {
	Format   string    `json:"format"`
	Exported time.Time `json:"exported"`
	// Copy marks a bundle that was written without the log's keys.
	Copy      bool             `json:"copy,omitzero"`
	Selection events.Selection `json:"selection"`
}

// Cosigned is a head with the cosignature of the witness that has Key.
type Cosigned struct {
	Key  string `json:"key"`
	Note string `json:"note"`
}

// A Skip stands for the events from the last line's up to, and without, Before.
type Skip struct {
	Before   uint64        `json:"before"`
	Subtrees []events.Hash `json:"subtrees"`
}

// spelled is a line other than that of a plain event.
type spelled struct {
	Line
	Encoded *encodedEvent `json:"base64,omitzero"`
}

// An encodedEvent cannot stand in a line as it is. fwlog records none, but the
// format of a log allows them.
type encodedEvent struct {
	Leaf   []byte `json:"leaf"`
	Detail []byte `json:"detail,omitzero"`
}

// Append appends l to text, without a newline. An event's leaf must be JSON.
func (l Line) Append(text []byte) ([]byte, error) {
	s := spelled{Line: l}
	if r := l.Event; r != nil {
		if isPlain(r) {
			text = append(append(text, leafPrefix...), r.Leaf...)
			if r.Detail != nil {
				text = append(append(text, detailPrefix...), r.Detail...)
			}
			return append(text, '}'), nil
		}
		s.Encoded = (*encodedEvent)(r)
	}
	line, err := json.Marshal(s)
	return append(text, line...), err
}

// isPlain reports whether r's parts can be embedded, and then found both by a
// JSON parser and by a search for the seam.
func isPlain(r *events.Record) bool {
	return inBraces(r.Leaf) && !bytes.Contains(r.Leaf, []byte(seam)) &&
		(r.Detail == nil || inBraces(r.Detail) && jsontext.Value(r.Detail).IsValid(jsontext.AllowDuplicateNames(true)))
}

func inBraces(part []byte) bool {
	return bytes.HasPrefix(part, []byte("{")) && bytes.HasSuffix(part, []byte("}"))
}

// Parse is the inverse of [Line.Append], and accepts no other spelling. It
// leaves the parsing of an event's leaf to the caller, and keeps none of text.
func Parse(text []byte) (Line, error) {
	if parts, ok := bytes.CutPrefix(text, []byte(leafPrefix)); ok {
		return parseEvent(parts)
	}
	var s spelled
	if err := json.Unmarshal(text, &s); err != nil {
		return Line{}, errSpelling
	}
	var l Line
	switch {
	case s.Header != nil:
		l.Header = s.Header
	case s.Cosigned != nil:
		l.Cosigned = s.Cosigned
	case s.Encoded != nil:
		l.Event = (*events.Record)(s.Encoded)
	case s.Head != "":
		l.Head = s.Head
	case s.Skip != nil:
		l.Skip = s.Skip
	case s.Manifest != nil:
		l.Manifest = s.Manifest
	case !s.Checksum.IsZero():
		l.Checksum = s.Checksum
	default:
		return Line{}, errSpelling
	}
	if again, err := l.Append(nil); err != nil || !bytes.Equal(again, text) {
		return Line{}, errSpelling
	}
	return l, nil
}

func parseEvent(parts []byte) (Line, error) {
	parts, closed := bytes.CutSuffix(bytes.Clone(parts), []byte("}"))
	r := &events.Record{Leaf: parts}
	if at := bytes.Index(parts, []byte(seam)); at >= 0 {
		r.Leaf, r.Detail = parts[:at+1], parts[at+1+len(detailPrefix):]
	}
	if !closed || !isPlain(r) {
		return Line{}, errSpelling
	}
	return Line{Event: r}, nil
}

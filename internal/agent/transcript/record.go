package transcript

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// maxRecord is well above the largest line seen, a result with an image in it.
const maxRecord = 64 << 20

// recordsOf yields the lines of a file that are not blank, or all of a file that
// is one indented JSON object. A record longer than maxRecord comes as nil. Each
// is valid until the next.
func recordsOf(file string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		f, err := os.Open(file)
		if err != nil {
			yield(nil, err)
			return
		}
		defer f.Close()
		in := bufio.NewReaderSize(textfile.NewReader(f), 64<<10)
		var text []byte
		for first, indented := true, false; ; {
			piece, err := in.ReadSlice('\n')
			if len(text) <= maxRecord {
				text = append(text, piece...)
			}
			switch {
			case errors.Is(err, bufio.ErrBufferFull), indented && err == nil:
				continue
			case err != nil && err != io.EOF:
				yield(nil, err)
				return
			}
			record := bytes.TrimSpace(bytes.TrimPrefix(text, []byte(textfile.Mark)))
			switch {
			case first && err == nil && string(record) == "{":
				indented = true
				continue
			case len(text) > maxRecord && !yield(nil, nil):
				return
			case len(text) <= maxRecord && len(record) > 0 && !yield(record, nil), err != nil:
				return
			}
			first, text = first && len(record) == 0, text[:0]
		}
	}
}

// JavaScript leaves lone surrogates where it cuts a string.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// decode reads a record or a part of one, and reports whether it had T's shape.
func decode[T any](record []byte) (v T, ok bool) {
	err := json.Unmarshal(record, &v, lenient)
	return v, err == nil
}

// object returns a tool's input that has one member.
func object(name, value string) []byte {
	input, _ := json.Marshal(map[string]string{name: value}, lenient) // any string will do
	return input
}

// content is a message's body, which is saved as one text or a list of blocks.
type content []block

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`

	// The rest is Claude Code's, for a call and for a result.
	ID    string         `json:"id"`
	Name  string         `json:"name"`
	Input jsontext.Value `json:"input"`

	CallID  string  `json:"tool_use_id"`
	Content content `json:"content"`
	IsError bool    `json:"is_error"`
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	const maxDepth = 8 // a result's blocks lie at 5
	switch kind := dec.PeekKind(); {
	case kind == '"':
		*c = content{{Type: "text"}}
		return json.UnmarshalDecode(dec, &(*c)[0].Text)
	case kind == '[' && dec.StackDepth() < maxDepth:
		return json.UnmarshalDecode(dec, (*[]block)(c))
	}
	return dec.SkipValue()
}

func (c content) text() string {
	var pieces []string
	for _, b := range c {
		if b.Type == "text" || b.Type == "input_text" {
			pieces = append(pieces, b.Text)
		}
	}
	return strings.Join(pieces, "\n")
}

func hasPrefix(s string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// firstLine returns the first line of a regular file, or "".
func firstLine(file string) string {
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
		for line := range recordsOf(file) {
			return string(line)
		}
	}
	return ""
}

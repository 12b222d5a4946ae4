package scan

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Cleaner takes hidden text and suspect mail out of a tool's result.
type Cleaner struct {
	// Local is set for a result from this machine. Source code, templates and test
	// data hide text for honest reasons, so less of it is removed, and none is mail.
	Local bool
	// Unshown names the members that do not reach the model.
	Unshown []string
	// Withhold is given each suspect message. It returns what to put in its place,
	// or "" to let it through without its hidden text.
	Withhold func(Message) (stub string)

	// inMail is set for the strings of a message.
	inMail bool
}

// Removes reports whether c takes f out of a result.
func (c Cleaner) Removes(f Finding) bool {
	if c.Local {
		return f.Kind == Invisible || f.Kind == Unfinished || f.Kind == Terminal && f.Instructs
	}
	return f.Hidden()
}

// Clean returns a JSON value without what c removes, or nil if that is nothing. All
// else keeps its bytes. The offsets of a finding are those of its string in value.
func (c Cleaner) Clean(value []byte) (cleaned []byte, found []Finding) {
	return c.clean(value, 0)
}

// JSON returns the findings in the names and strings of a JSON value. The offsets
// of each are those of its string in value.
func JSON(value []byte) []Finding {
	_, found := Cleaner{}.Clean(value)
	return found
}

// maxEmbedding is how often JSON is read again out of a string. Deeper, it is read as text.
const maxEmbedding = 4

var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// A walk goes through one JSON value.
type walk struct {
	Cleaner
	value     []byte
	tokens    *jsontext.Decoder
	embedding int
	// strings are those of the objects that are open, in case one proves to be a message.
	strings []jsonString
	edits   []edit
	found   []Finding
}

// A jsonString is a string and where it stands.
type jsonString struct {
	span
	// member is the name of the nearest member that holds it, as [memberKey] spells it.
	member string
	text   string
	found  []Finding
}

// An edit puts a string in place of the one at span.
type edit struct {
	span
	text string
}

func (c Cleaner) clean(value []byte, embedding int) (cleaned []byte, found []Finding) {
	w := &walk{Cleaner: c, value: value, tokens: jsontext.NewDecoder(bytes.NewBuffer(value), lenient...), embedding: embedding}
	if err := w.readValue("", false); err != nil {
		return []byte(`"` + Removed + `"`), append(w.found, Finding{Kind: Unfinished, End: len(value)})
	}
	if len(w.edits) == 0 {
		return nil, w.found
	}
	// A message's edits come after those of its strings, and replace them.
	slices.Reverse(w.edits)
	slices.SortStableFunc(w.edits, func(a, b edit) int { return a.start - b.start })
	done := 0
	for _, e := range w.edits {
		if e.start >= done {
			cleaned, _ = jsontext.AppendQuote(append(cleaned, value[done:e.start]...), e.text) // which mends bad UTF-8
			done = e.end
		}
	}
	return append(cleaned, value[done:]...), w.found
}

func (w *walk) readValue(member string, inObject bool) error {
	switch w.tokens.PeekKind() {
	case '"':
		s, err := w.readString()
		if err != nil {
			return err
		}
		var cleaned string
		if cleaned, s.found = w.cleanText(s.text, w.embedding); cleaned != s.text {
			w.edits = append(w.edits, edit{s.span, cleaned})
		}
		w.note(s)
		if s.member = member; inObject && !w.Local {
			w.strings = append(w.strings, s)
		}
		return nil
	case '[':
		_, err := w.tokens.ReadToken()
		for err == nil && w.tokens.PeekKind() != ']' {
			err = w.readValue(member, inObject)
		}
		return w.readEnd(err)
	case '{':
		return w.readObject(inObject)
	}
	return w.tokens.SkipValue()
}

func (w *walk) readEnd(err error) error {
	if err == nil {
		_, err = w.tokens.ReadToken()
	}
	return err
}

func (w *walk) readObject(inObject bool) error {
	firstString, firstFinding := len(w.strings), len(w.found)
	var shape mailShape
	_, err := w.tokens.ReadToken()
	for err == nil && w.tokens.PeekKind() != '}' {
		var name jsonString
		if name, err = w.readString(); err != nil {
			break
		}
		if slices.Contains(w.Unshown, name.text) {
			err = w.tokens.SkipValue()
			continue
		}
		if name.found = Text(name.text); slices.ContainsFunc(name.found, w.Removes) {
			// The offset keeps two such names apart.
			w.edits = append(w.edits, edit{name.span, fmt.Sprint(Strip(name.text, name.found), name.start)})
		}
		w.note(name)
		member := memberKey(name.text)
		shape.add(member)
		err = w.readValue(member, true)
	}
	if err = w.readEnd(err); err == nil && shape.isMessage() && w.Withhold != nil && !w.Local {
		if w.rereadAsMail(w.strings[firstString:], firstFinding); len(w.found) > firstFinding {
			w.edits = append(w.edits, withholdObject(w.strings[firstString:], w.Withhold)...)
		}
		inObject = false // a thread or a list around a message is no second message
	}
	if !inObject {
		w.strings = w.strings[:firstString]
	}
	return err
}

// rereadAsMail scans the HTML of an object that has proved to be a message. What it finds
// replaces the findings, from firstFinding on, that those strings had as pages.
func (w *walk) rereadAsMail(strs []jsonString, firstFinding int) {
	mail := w.Cleaner
	mail.inMail = true
	var reread []jsonString
	for i := range strs {
		s := &strs[i]
		text, encoded := s.text, false
		if s.member == "data" { // Gmail's own API has each part in base64
			decoded := decodeBase64(text)
			text, encoded = cmp.Or(decoded, text), decoded != ""
		}
		if !encoded && !hasMarkup(text) {
			continue
		}
		cleaned, found := mail.cleanText(text, w.embedding)
		if slices.Equal(found, s.found) {
			continue
		}
		s.text, s.found = text, found
		switch reread = append(reread, *s); {
		case cleaned == text:
		case encoded:
			w.edits = append(w.edits, edit{s.span, base64.URLEncoding.EncodeToString([]byte(cleaned))})
		default:
			w.edits = append(w.edits, edit{s.span, cleaned})
		}
	}
	kept := slices.DeleteFunc(w.found[firstFinding:], func(f Finding) bool {
		_, replaced := slices.BinarySearchFunc(reread, f.Start, func(s jsonString, start int) int { return s.start - start })
		return replaced
	})
	w.found = w.found[:firstFinding+len(kept)]
	for _, s := range reread {
		w.note(s)
	}
}

func (w *walk) readString() (jsonString, error) {
	quoted, err := w.tokens.ReadValue()
	if err != nil {
		return jsonString{}, err
	}
	end := int(w.tokens.InputOffset())
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') >= 0 {
		text, _ = jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted) // which mends bad UTF-8
	}
	return jsonString{span: span{end - len(quoted), end}, text: string(text)}, nil
}

func (w *walk) note(s jsonString) {
	for _, f := range s.found {
		f.Start, f.End = s.start, s.end
		w.found = append(w.found, f)
	}
}

// CleanText is [Cleaner.Clean] for a result that is plain text. It returns s if nothing is removed.
func (c Cleaner) CleanText(s string) (cleaned string, found []Finding) { return c.cleanText(s, 0) }

func (c Cleaner) cleanText(s string, embedding int) (cleaned string, found []Finding) {
	// Servers return JSON as text, where its escapes would keep the scanner from seeing much.
	if !c.Local && embedding < maxEmbedding && isJSON(s) {
		c.Unshown = nil
		value, found := c.clean([]byte(s), embedding+1)
		if value != nil {
			s = string(value)
		}
		return s, found
	}
	guardsMail := !c.Local && c.Withhold != nil
	if found = scanText(s, c.inMail || guardsMail && hasMarkup(s) && len(headerBlocks(s)) > 0); len(found) == 0 {
		return s, nil
	}
	if !guardsMail {
		return Strip(s, slices.DeleteFunc(slices.Clone(found), func(f Finding) bool { return !c.Removes(f) })), found
	}
	return withholdFromText(s, found, c.Withhold), found
}

func isJSON(s string) bool {
	s = strings.TrimSpace(s)
	return s != "" && (s[0] == '{' || s[0] == '[') && jsontext.Value(s).IsValid(lenient...)
}

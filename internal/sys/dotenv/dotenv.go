// Package dotenv reads .env files as people write them, and rewrites values in
// place. Nothing is expanded: a $ is part of its value.
package dotenv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// MaxSize is the size of the largest file.
const MaxSize = 1 << 20

const (
	// Text pasted from a page brings no-break spaces.
	blanks = " \t\u00a0"
	quotes = "\"'`"
)

// An Entry is one assignment, or a name on a line of its own.
type Entry struct {
	Name, Value string
	Line        int
	// Bare is set for a name with no "=". To Docker and to a shell's export that
	// passes on the value which the environment has, so it assigns nothing.
	Bare bool
	// start and end enclose the value as written, with its quotes.
	start, end int
}

// A SyntaxError says what is wrong with a line, but never quotes it.
type SyntaxError struct {
	Line    int
	Problem string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Problem) }

// ReadFile returns the content of the file at path, up to a size that Parse refuses.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// Parse returns every entry in data, in order. Where a name is assigned
// twice, the later value is the one that counts.
func Parse(data []byte) ([]Entry, error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	return parse(text)
}

// Rewrite returns data with the values that replace gives in place of the old
// ones, and all else as it was. UTF-16 becomes UTF-8.
func Rewrite(data []byte, replace func(Entry) (value string, ok bool)) ([]byte, error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	entries, err := parse(text)
	if err != nil {
		return nil, err
	}
	var out []byte
	if textfile.EncodingOf(data) == textfile.MarkedUTF8 {
		out = []byte(textfile.Mark)
	}
	done := 0
	for _, entry := range entries {
		value, ok := replace(entry)
		if !ok || entry.Bare {
			continue
		}
		// What may follow a closing quote would become part of a value without one.
		if next := strings.TrimLeft(text[entry.end:], blanks); strings.HasPrefix(next, ";") || strings.HasPrefix(text[entry.end:], "#") {
			value = inQuotes(value)
		} else {
			value = Quote(value)
		}
		out = append(append(out, text[done:entry.start]...), value...)
		done = entry.end
	}
	return append(out, text[done:]...), nil
}

func decode(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", errors.New("larger than 1 MiB, which is too large for a .env file")
	}
	data = textfile.Decode(data)
	if before, _, found := bytes.Cut(data, []byte{0}); found {
		return "", &SyntaxError{1 + bytes.Count(before, []byte("\n")), "holds a NUL byte; save the file as UTF-8 text"}
	}
	return string(data), nil
}

type parser struct {
	text string
	at   int
	line int
}

func parse(text string) ([]Entry, error) {
	var entries []Entry
	for p := (parser{text: text, line: 1}); p.at < len(text); p.nextLine() {
		// Files that were joined have a mark in the middle.
		p.skip(blanks + textfile.Mark)
		if p.atLineEnd() {
			continue
		}
		entry, err := p.assignment()
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (p *parser) rest() string { return p.text[p.at:] }

func (p *parser) skip(set string) {
	p.at = len(p.text) - len(strings.TrimLeft(p.rest(), set))
}

// atLineEnd reports whether the line holds no more than a comment.
func (p *parser) atLineEnd() bool {
	return p.at == len(p.text) || strings.IndexByte("#\r\n", p.text[p.at]) >= 0
}

func (p *parser) restOfLine() string {
	if end := strings.IndexAny(p.rest(), "\r\n"); end >= 0 {
		return p.rest()[:end]
	}
	return p.rest()
}

// nextLine moves past the next LF, CRLF or CR.
func (p *parser) nextLine() {
	p.at += len(p.restOfLine())
	if strings.HasPrefix(p.rest(), "\r\n") {
		p.at++
	}
	p.at = min(p.at+1, len(p.text))
	p.line++
}

// bareName tells a name from the rest of a token that was wrapped without quotes,
// in which small letters and digits are mixed.
var bareName = lazyregexp.New(`^([A-Z_][A-Z\d_]*|[A-Za-z_]+|[a-z\d]+(_[a-z\d]+)+)$`)

func (p *parser) assignment() (Entry, error) {
	left, _, found := strings.Cut(p.restOfLine(), "=")
	if uncommented := unquoted(left); !found || strings.Contains(left[len(uncommented):], "#") {
		left, found = uncommented, false
	}
	words := strings.Fields(left)
	if len(words) == 2 && strings.EqualFold(words[0], "export") {
		words = words[1:]
	}
	if len(words) != 1 || !ValidName(words[0]) || !found && !bareName.MatchString(words[0]) {
		return Entry{}, &SyntaxError{p.line, "expected NAME=value; put a value of several lines in quotes, and a # before a comment"}
	}
	entry := Entry{Name: words[0], Line: p.line, Bare: !found}
	if entry.Bare {
		return entry, nil
	}
	p.at += len(left) + len("=")
	afterSign := p.at
	p.skip(blanks)
	entry.start = p.at
	if p.at < len(p.text) && strings.IndexByte(quotes, p.text[p.at]) >= 0 {
		return entry, p.quoted(&entry)
	}
	if p.at == afterSign || !p.atLineEnd() {
		entry.Value = unquoted(p.restOfLine())
	}
	entry.end = entry.start + len(entry.Value)
	return entry, nil
}

// unquoted drops a comment, which is a # after a blank, and the blanks before it.
func unquoted(line string) string {
	for _, blank := range blanks {
		line, _, _ = strings.Cut(line, string(blank)+"#")
	}
	return strings.TrimRight(line, blanks)
}

var escapes = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t', '"': '"', '\\': '\\', '$': '$', '`': '`'}

func (p *parser) quoted(entry *Entry) error {
	unclosed := &SyntaxError{entry.Line, "the quote that opens on this line is not closed"}
	quote := p.text[p.at]
	var value []byte
	for p.at++; ; {
		rest := p.rest()
		switch {
		case rest == "":
			return unclosed
		case rest[0] == '\r' || rest[0] == '\n':
			value = append(value, '\n')
			p.nextLine()
		case quote == '"' && rest[0] == '\\' && len(rest) > 1 && escapes[rest[1]] != 0:
			value = append(value, escapes[rest[1]])
			p.at += 2
		case quote == '\'' && strings.HasPrefix(rest, `'\''`):
			value = append(value, '\'')
			p.at += len(`'\''`)
		case rest[0] != quote:
			value = append(value, rest[0])
			p.at++
		default:
			p.at++
			entry.Value, entry.end = string(value), p.at
			p.skip(blanks + ";")
			if p.line > entry.Line && (!p.atLineEnd() || endsInAssignment(entry.Value)) {
				// What closed it is the opening quote of a later value.
				return unclosed
			}
			if !p.atLineEnd() {
				return &SyntaxError{p.line, "text follows the closing quote; use the other kind of quote around a value that holds one"}
			}
			return nil
		}
	}
}

// endsInAssignment reports whether the last line of value is NAME=, as when a
// quote runs on to one that opens a line of its own or a value beginning with #.
// The capitals and the underscore tell it from the end of some base64.
func endsInAssignment(value string) bool {
	last := value[strings.LastIndexByte(value, '\n')+1:]
	name, found := strings.CutSuffix(strings.TrimPrefix(last, "export "), "=")
	return found && ValidName(name) && name == strings.ToUpper(name) && strings.Contains(name, "_")
}

// ValidName reports whether name can be a variable's name in a .env file.
func ValidName(name string) bool {
	return name != "" && !slices.ContainsFunc([]byte(name), func(c byte) bool {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		return !letter && (c < '0' || c > '9') && c != '_' && c != '.' && c != '-'
	})
}

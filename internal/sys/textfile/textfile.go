// Package textfile reads text as people's editors and shells save it: in UTF-8
// with or without a byte-order mark, or in UTF-16 with one.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Mark is the byte-order mark. Files that were joined have one in the middle, so
// a reader of lines may meet it after all.
const Mark = "\ufeff"

// NewReader returns r's text in UTF-8, without a mark. Bytes that follow no mark
// pass as they are.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is [NewReader] for content that has been read. It returns a copy.
func Decode(content []byte) []byte {
	text, _ := io.ReadAll(NewReader(bytes.NewReader(content))) // bad UTF-16 is replaced, not refused
	return text
}

// ErrTooLong comes with the beginning of a text that is past its limit.
var ErrTooLong = errors.New("the file is too long")

// Read returns r's text, which may be limit bytes long.
func Read(r io.Reader, limit int) (string, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(r), int64(limit)+1))
	if err == nil && len(text) > limit {
		err = fmt.Errorf("%w, at more than %d KiB", ErrTooLong, limit>>10)
	}
	return string(text), err
}

// ReadFile is [Read] for the file or pipe at path.
func ReadFile(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Read(file, limit)
}

// An Encoding is how a file was saved. Its value is what such a file begins with.
type Encoding string

// The encodings.
const (
	UTF8       Encoding = ""
	MarkedUTF8 Encoding = Mark
	UTF16LE    Encoding = "\xff\xfe"
	UTF16BE    Encoding = "\xfe\xff"
)

// EncodingOf returns the encoding of a file that is to be changed and saved again.
func EncodingOf(content []byte) Encoding {
	for _, e := range []Encoding{MarkedUTF8, UTF16LE, UTF16BE} {
		if bytes.HasPrefix(content, []byte(e)) {
			return e
		}
	}
	return UTF8
}

// IsUTF8 reports whether a program that reads only UTF-8 could read such a file.
func (e Encoding) IsUTF8() bool { return e == UTF8 || e == MarkedUTF8 }

// File returns the content of a file that holds text.
func (e Encoding) File(text []byte) []byte { return append([]byte(e), e.More(text)...) }

// More returns what adds text to the end of a file.
func (e Encoding) More(text []byte) []byte {
	if e.IsUTF8() {
		return text
	}
	order := unicode.LittleEndian
	if e == UTF16BE {
		order = unicode.BigEndian
	}
	encoded, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().Bytes(text) // bad UTF-8 is replaced, not refused
	return encoded
}

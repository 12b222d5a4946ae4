package bundle

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// A Writer writes lines, and hashes them.
type Writer struct {
	out  *bufio.Writer
	hash hash.Hash
	line []byte
	err  error
}

// NewWriter returns a Writer that must be flushed.
func NewWriter(w io.Writer) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, MaxLine), hash: sha256.New()}
}

// Write writes one line. After an error it does nothing.
func (w *Writer) Write(l Line) {
	if w.err != nil {
		return
	}
	if w.line, w.err = l.Append(w.line[:0]); w.err == nil {
		w.line = append(w.line, '\n')
		w.hash.Write(w.line)
		_, w.err = w.out.Write(w.line)
	}
}

// Err returns the first error of any write.
func (w *Writer) Err() error { return w.err }

// Sum returns the hash of the lines so far.
func (w *Writer) Sum() events.Hash { return events.Hash(w.hash.Sum(nil)) }

// Flush writes what is buffered, and returns the first error of any write.
func (w *Writer) Flush() error {
	if w.err == nil {
		w.err = w.out.Flush()
	}
	return w.err
}

// A LineError reports bytes that are no line of a bundle, as opposed to a
// failure to read them.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// A Reader reads lines, and hashes them as they were written.
type Reader struct {
	in     *bufio.Reader
	hash   hash.Hash
	number int
}

// NewReader returns a Reader of [Text].
func NewReader(r io.Reader) *Reader { return &Reader{in: Text(r), hash: sha256.New()} }

// Number returns the number of the last line that was read, from 1.
func (r *Reader) Number() int { return r.number }

// Sum returns the hash of the lines so far, without a manifest or checksum.
func (r *Reader) Sum() events.Hash { return events.Hash(r.hash.Sum(nil)) }

// Read returns the next line, or [io.EOF].
func (r *Reader) Read() (Line, error) {
	text, err := r.readText()
	if err != nil {
		return Line{}, err
	}
	line, err := Parse(text)
	if err != nil {
		return Line{}, &LineError{r.number, err}
	}
	if line.Manifest == nil && line.Checksum.IsZero() {
		r.hash.Write(text)
		r.hash.Write([]byte{'\n'})
	}
	return line, nil
}

// End checks that only empty lines are left.
func (r *Reader) End() error {
	for {
		switch text, err := r.readText(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(text) > 0:
			return &LineError{r.number, errors.New("it follows the end of the bundle")}
		}
	}
}

func (r *Reader) readText() ([]byte, error) {
	r.number++
	text, err := r.in.ReadSlice('\n')
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case err == nil, errors.Is(err, io.EOF) && len(text) > 0:
		return TrimEnd(text), nil
	case errors.Is(err, bufio.ErrBufferFull):
		return nil, &LineError{r.number, fmt.Errorf("it is longer than %d KiB", MaxLine>>10)}
	case corrupt, errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, &LineError{r.number, fmt.Errorf("the compressed file is damaged: %w", err)}
	}
	return nil, err
}

// TrimEnd returns a line without its end, whichever system wrote that.
func TrimEnd(line []byte) []byte { return bytes.TrimRight(line, "\r\n") }

// Text returns r's text in UTF-8, without gzip or a byte-order mark.
func Text(r io.Reader) *bufio.Reader {
	in := bufio.NewReaderSize(r, MaxLine)
	if startsWith(in, "\x1f\x8b") {
		in = bufio.NewReaderSize(&gunzipper{compressed: in}, MaxLine)
	}
	return bufio.NewReaderSize(textfile.NewReader(in), MaxLine)
}

func startsWith(in *bufio.Reader, magic string) bool {
	start, _ := in.Peek(len(magic)) // the next read meets the error again
	return string(start) == magic
}

// A gunzipper reports a bad gzip header as it does any other damage: on reading.
type gunzipper struct {
	compressed io.Reader
	text       *gzip.Reader
	err        error
}

func (g *gunzipper) Read(p []byte) (int, error) {
	if g.text == nil && g.err == nil {
		g.text, g.err = gzip.NewReader(g.compressed)
	}
	if g.err != nil {
		return 0, g.err
	}
	return g.text.Read(p)
}

// CompressedFor returns write, through gzip if the file's name ends in .gz.
func CompressedFor(name string, write func(io.Writer) error) func(io.Writer) error {
	if !strings.EqualFold(path.Ext(name), ".gz") {
		return write
	}
	return func(w io.Writer) error {
		zipped := gzip.NewWriter(w)
		if err := write(zipped); err != nil {
			return err
		}
		return zipped.Close()
	}
}

package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// AppendMethod redacts another program's events and appends them as one commit.
const AppendMethod Method[External, Appended] = "append"

// Appended says which events were recorded. They end before the first object that
// redacting has made too large.
type Appended struct {
	First uint64 `json:"first"`
	Count int    `json:"count"`
}

// External holds events of another program. It has no leaves: the daemon makes those,
// so that they can say nothing but a type and a time.
type External struct {
	// ID becomes that of the first event, so that a retry is not recorded twice.
	ID      ulid.ULID        `json:"id"`
	Type    events.Type      `json:"type"`
	Objects []jsontext.Value `json:"objects"`
}

var externalName = lazyregexp.New(`^x(\.[a-z0-9][a-z0-9_-]*)+$`)

// CheckExternal refuses a type that another program may not append. Filters ignore
// letter case, so a type has only one.
func CheckExternal(t events.Type) error {
	const longest = 64
	if len(t) > longest || !externalName.MatchString(string(t)) {
		return fmt.Errorf("a type of your own is x.NAME, such as x.deploy, in at most %d lower-case letters, digits, dots, dashes and underscores", longest)
	}
	return nil
}

// These bounds keep a batch well within one commit.
const (
	maxBatch  = 256
	readAhead = 64 << 10
)

// maxObjectText bounds an object as it is written, which may be with much white space.
const maxObjectText = 1 << 20

// Append records each JSON object in r as an event of type t, and calls recorded with
// its seq once it is durable. The objects may follow each other, or be in an array.
// At the first that is refused it stops, having recorded all those before it.
func Append(ctx context.Context, dir home.Dir, t events.Type, r io.Reader, recorded func(seq uint64) error) error {
	count := 0
	refused := func(why error) error {
		return fmt.Errorf("object %d and any after it were not recorded: %w", count+1, why)
	}
	b := &batcher{input: r, commit: func(objects []jsontext.Value) error {
		done, err := AppendMethod.Call(ctx, dir, External{ID: ulid.Make(), Type: t, Objects: objects})
		for i := 0; err == nil && i < done.Count; i++ {
			err = recorded(done.First + uint64(i))
		}
		if count += done.Count; err == nil && done.Count < len(objects) {
			return refused(fmt.Errorf("once its secrets are redacted, %w", errTooLong))
		}
		return err
	}}
	dec := jsontext.NewDecoder(textfile.NewReader(bufio.NewReaderSize(b, readAhead)), jsontext.AllowInvalidUTF8(true))
	for {
		object, err := nextObject(dec, t)
		if err == nil {
			b.pending, b.unparsed = append(b.pending, object), 0
		}
		if err != nil || len(b.pending) == maxBatch {
			b.flush()
		}
		switch {
		case b.failure != nil:
			return b.failure
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return refused(err)
		}
	}
}

var errTooLong = fmt.Errorf("it is longer than the %d bytes that an event holds; record a path or a digest in place of content", events.MaxPart)

// nextObject returns the next object that could be an event, or io.EOF. Its errors do
// not quote the input, which may hold secrets.
func nextObject(dec *jsontext.Decoder, t events.Type) (object jsontext.Value, err error) {
	for err == nil && (dec.StackDepth() == 0 && dec.PeekKind() == '[' || dec.PeekKind() == ']') {
		_, err = dec.ReadToken()
	}
	if err == nil {
		object, err = dec.ReadValue()
	}
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errTooLong):
		return nil, errTooLong
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the input is cut off")
	case malformed && errors.Is(err, jsontext.ErrDuplicateName):
		return nil, fmt.Errorf("a member is named twice, at byte %d of the input", syntax.ByteOffset)
	case malformed:
		return nil, fmt.Errorf("the input is not JSON at byte %d", syntax.ByteOffset)
	case err != nil:
		return nil, err
	case object.Kind() != '{':
		return nil, errors.New(`an event is a JSON object, such as {"version":"1.2"}`)
	}
	object = object.Clone()
	if err := object.Format(jsontext.AllowInvalidUTF8(true)); err != nil { // a bad byte becomes U+FFFD
		return nil, err
	}
	if _, err = events.NewDraft(events.Leaf{}, &events.Custom{Type: t, JSON: object}); errors.Is(err, events.ErrTooLarge) {
		err = errTooLong
	}
	return object, err
}

// A batcher commits the objects read so far each time that it must wait for more input.
// So a file takes few commits, and a program that writes one line gets its seq at once.
type batcher struct {
	input   io.Reader
	commit  func([]jsontext.Value) error
	pending []jsontext.Value
	// unparsed counts the bytes read since the last whole object.
	unparsed int
	failure  error
}

func (b *batcher) Read(p []byte) (int, error) {
	if b.flush(); b.failure != nil {
		return 0, b.failure
	}
	if b.unparsed > maxObjectText {
		return 0, errTooLong
	}
	n, err := b.input.Read(p)
	b.unparsed += n
	return n, err
}

func (b *batcher) flush() {
	if len(b.pending) > 0 && b.failure == nil {
		b.failure, b.pending = b.commit(b.pending), nil
	}
}

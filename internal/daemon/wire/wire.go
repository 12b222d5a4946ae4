// Package wire carries one request and its reply between a client and the
// daemon, over the unix socket in the home.
//
// fwhook links it and runs before every tool call, so it imports neither net,
// which would make the program dynamic, nor anything with work to do at start.
//
// A message is a 32-bit big-endian length and then fields, each with a length
// of its own. Readers ignore fields that they do not know and take missing ones
// as empty, so programs of different releases understand each other.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	// MaxPayload is the largest hook payload that is read whole.
	MaxPayload = 32 << 20
	// Beginning is how much is kept of a larger one: enough to tell whose it is.
	Beginning = 64 << 10
	// MaxMessage is the largest request or reply.
	MaxMessage = MaxPayload + 4<<20
	lengthSize = 4
)

// A Request asks the daemon to run a method.
type Request struct {
	Method string
	// Release is the client's. A newer one has the daemon make way.
	Release string
	// Again is set when an earlier daemon may already have carried this out.
	Again bool
	Args  [][]byte
}

// A Status says what became of a request.
type Status byte

// The statuses.
const (
	Done    Status = 'd'
	Refused Status = 'r' // the first value says why
	Leaving Status = 'l' // nothing was done; ask the next daemon
)

// A Reply answers a [Request].
type Reply struct {
	Status Status
	Values [][]byte
}

// Value returns the i'th value, or nil.
func (r Reply) Value(i int) []byte { return field(r.Values, i) }

// Arg returns the i'th argument, or nil.
func (r Request) Arg(i int) []byte { return field(r.Args, i) }

// WriteRequest sends r.
func WriteRequest(w io.Writer, r Request) error {
	var again []byte
	if r.Again {
		again = []byte{1}
	}
	return write(w, append([][]byte{[]byte(r.Method), []byte(r.Release), again}, r.Args...))
}

// ReadRequest receives what [WriteRequest] sent.
func ReadRequest(r io.Reader) (Request, error) {
	size, err := ReadSize(r)
	if err != nil {
		return Request{}, err
	}
	return ReadRequestOf(r, size)
}

// ReadRequestOf is [ReadRequest] after [ReadSize].
func ReadRequestOf(r io.Reader, size int64) (Request, error) {
	fields, err := read(r, size, 3)
	if err != nil {
		return Request{}, err
	}
	return Request{string(fields[0]), string(fields[1]), len(fields[2]) > 0, fields[3:]}, nil
}

// WriteReply sends r.
func WriteReply(w io.Writer, r Reply) error {
	return write(w, append([][]byte{{byte(r.Status)}}, r.Values...))
}

// ReadReply receives what [WriteReply] sent.
func ReadReply(r io.Reader) (Reply, error) {
	size, err := ReadSize(r)
	if err != nil {
		return Reply{}, err
	}
	fields, err := read(r, size, 1)
	if err != nil {
		return Reply{}, err
	}
	if len(fields[0]) != 1 {
		return Reply{}, errMalformed
	}
	return Reply{Status(fields[0][0]), fields[1:]}, nil
}

var errMalformed = errors.New("malformed message")

const maxFields = 64

func write(w io.Writer, fields [][]byte) error {
	size := 0
	for _, f := range fields {
		size += lengthSize + len(f)
	}
	if size > MaxMessage {
		return fmt.Errorf("a message of %d bytes is past the limit of %d", size, MaxMessage)
	}
	message := binary.BigEndian.AppendUint32(make([]byte, 0, lengthSize+size), uint32(size))
	for _, f := range fields {
		message = append(binary.BigEndian.AppendUint32(message, uint32(len(f))), f...)
	}
	_, err := w.Write(message)
	return err
}

// ReadSize reads the beginning of a message, which says how many bytes follow.
func ReadSize(r io.Reader) (int64, error) {
	var length [lengthSize]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return 0, err
	}
	size := int64(binary.BigEndian.Uint32(length[:]))
	if size > MaxMessage {
		return 0, errMalformed
	}
	return size, nil
}

func read(r io.Reader, size int64, atLeast int) ([][]byte, error) {
	rest := make([]byte, size)
	if _, err := io.ReadFull(r, rest); err != nil {
		return nil, err
	}
	var fields [][]byte
	for len(rest) >= lengthSize && len(fields) < maxFields {
		n := binary.BigEndian.Uint32(rest)
		if rest = rest[lengthSize:]; uint64(n) > uint64(len(rest)) {
			return nil, errMalformed
		}
		fields, rest = append(fields, rest[:n:n]), rest[n:]
	}
	if len(rest) > 0 || len(fields) < atLeast {
		return nil, errMalformed
	}
	return fields, nil
}

func field(fields [][]byte, i int) []byte {
	if i < len(fields) {
		return fields[i]
	}
	return nil
}

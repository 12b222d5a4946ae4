package events

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// MaxCommit is the largest encoded commit, in bytes.
	MaxCommit = 512 << 10

	lengthSize = 2
	// minFramed is the size of a record with a one-byte leaf and no detail.
	minFramed = 2*lengthSize + 1
)

var errCutShort = errors.New("commit is cut short")

// A Commit is what one write adds to a log: some events, and the signed head
// that covers them.
type Commit struct {
	Records []Record
	Head    []byte
}

// Size returns the length of c's encoding.
func (c Commit) Size() int {
	size := 1 + lengthSize + lengthSize + len(c.Head)
	for _, r := range c.Records {
		size += r.Size()
	}
	return size
}

// Size returns how many bytes r adds to a commit.
func (r Record) Size() int { return 2*lengthSize + len(r.Leaf) + len(r.Detail) }

// Encode frames c as one message. [ParseCommit] is its inverse.
func (c Commit) Encode() ([]byte, error) {
	size := c.Size()
	if size > MaxCommit || len(c.Head) > MaxPart {
		return nil, ErrTooLarge
	}
	if len(c.Records) == 0 || len(c.Head) == 0 {
		return nil, errors.New("a commit needs an event and a head")
	}
	data := append(make([]byte, 0, size), Version)
	data = binary.BigEndian.AppendUint16(data, uint16(len(c.Records)))
	for _, r := range c.Records {
		if len(r.Leaf) > MaxPart || len(r.Detail) > MaxPart || len(c.Records) > MaxPart {
			return nil, ErrTooLarge
		}
		if len(r.Leaf) == 0 {
			return nil, errors.New("an event needs a leaf")
		}
		data = appendPart(appendPart(data, r.Leaf), r.Detail)
	}
	return appendPart(data, c.Head), nil
}

func appendPart(data, part []byte) []byte {
	return append(binary.BigEndian.AppendUint16(data, uint16(len(part))), part...)
}

// ParseCommit splits a message into its parts, which share data's memory. It
// checks the framing alone.
func ParseCommit(data []byte) (Commit, error) {
	switch {
	case len(data) > MaxCommit:
		return Commit{}, fmt.Errorf("commit has %d bytes, and the limit is %d", len(data), MaxCommit)
	case len(data) < 1+lengthSize:
		return Commit{}, errCutShort
	case data[0] != Version:
		return Commit{}, fmt.Errorf("commit has format version %d, and this fwlog reads version %d", data[0], Version)
	}
	count, rest := int(binary.BigEndian.Uint16(data[1:])), data[1+lengthSize:]
	if count == 0 {
		return Commit{}, errors.New("commit holds no event")
	}
	if count*minFramed > len(rest) {
		return Commit{}, errCutShort
	}
	c := Commit{Records: make([]Record, count)}
	var ok bool
	for i := range c.Records {
		r := &c.Records[i]
		if r.Leaf, rest, _ = cutPart(rest); r.Leaf == nil {
			return Commit{}, errCutShort
		}
		if r.Detail, rest, ok = cutPart(rest); !ok {
			return Commit{}, errCutShort
		}
	}
	if c.Head, rest, _ = cutPart(rest); c.Head == nil {
		return Commit{}, errCutShort
	}
	if len(rest) > 0 {
		return Commit{}, errors.New("commit has bytes after its head")
	}
	return c, nil
}

// cutPart returns a nil part when it is empty or cut short.
func cutPart(data []byte) (part, rest []byte, ok bool) {
	if len(data) < lengthSize {
		return nil, nil, false
	}
	end := lengthSize + int(binary.BigEndian.Uint16(data))
	if end > len(data) {
		return nil, nil, false
	}
	if end > lengthSize {
		part = data[lengthSize:end:end]
	}
	return part, data[end:], true
}

// WithoutDetails returns c with every detail withheld.
func (c Commit) WithoutDetails() Commit {
	records := make([]Record, len(c.Records))
	for i, r := range c.Records {
		records[i].Leaf = r.Leaf
	}
	return Commit{records, c.Head}
}

// LeafHash returns the hash under which r stands in the tree (RFC 6962, 2.1).
func (r Record) LeafHash() Hash {
	var stack [1024]byte // holds nearly every leaf, and spares an allocation
	return sha256.Sum256(append(append(stack[:0], 0), r.Leaf...))
}

// OneLine reports whether neither part of r holds a line break.
func (r Record) OneLine() bool {
	return bytes.IndexByte(r.Leaf, '\n') < 0 && bytes.IndexByte(r.Detail, '\n') < 0
}

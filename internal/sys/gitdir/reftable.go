package gitdir

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"

	"github.com/fwlog/fwlog/internal/sys/regular"
)

// This file reads the references in one table of git's reftable format. They come
// first in it and are sorted, so its indexes and logs are of no use here.

var errTable = errors.New("it is no reftable that fwlog can read")

// The kinds of value that a record has.
const (
	deletedRecord = iota
	idRecord
	peeledRecord // an annotated tag, and the object that it names
	symbolicRecord
)

// recordRate is how many bytes of records are decoded for one unit of work.
const recordRate = 256

func findInFile(path, name string, spend func(int) bool) (value string, found bool, err error) {
	f, _, err := regular.Open(path)
	if err != nil {
		return "", false, err
	}
	defer f.Close()
	return findInTable(f, name, spend)
}

// findInTable returns the value of a reference. One that the table deletes is
// found, and empty.
func findInTable(table io.ReaderAt, name string, spend func(int) bool) (value string, found bool, err error) {
	var header [28]byte // a footer follows, so even an empty table is longer
	if _, err := table.ReadAt(header[:], 0); err != nil {
		return "", false, err
	}
	skip, idSize := 24, 20
	switch version, hash := string(header[:5]), string(header[24:]); {
	case version == "REFT\x01":
	case version == "REFT\x02" && hash == "sha1":
		skip = 28
	case version == "REFT\x02" && hash == "s256":
		skip, idSize = 28, 32
	default:
		return "", false, errTable
	}

	// The first block begins with the header, which counts towards its length.
	for at := int64(0); ; skip = 0 {
		var start [4]byte
		if _, err := table.ReadAt(start[:], at+int64(skip)); err != nil {
			return "", false, err
		}
		switch start[0] {
		case 'r':
		case 'i', 'o', 'g', 'R': // an index, objects, a log or the footer
			return "", false, nil
		default:
			return "", false, errTable
		}
		size := uint24(start[1:])
		if size < skip+len(start)+2 || !spend(size/recordRate) {
			return "", false, errTable
		}
		block := make([]byte, size+1) // one more, to see whether padding follows
		if _, err := table.ReadAt(block, at); err != nil {
			return "", false, err
		}
		end := size - 2 - 3*int(binary.BigEndian.Uint16(block[size-2:])) // offsets to restart at close the block
		if end < skip+len(start) {
			return "", false, errTable
		}
		key, value, err := firstFrom(block[skip+len(start):end], name, idSize)
		switch {
		case key == name && err == nil:
			return value, true, nil
		case key != "" || err != nil:
			return "", false, err
		case block[size] == 0:
			size = max(size, uint24(header[5:]))
		}
		at += int64(size)
	}
}

func uint24(b []byte) int { return int(b[0])<<16 | int(b[1])<<8 | int(b[2]) }

// firstFrom returns the first of the records whose key is name or sorts after it.
func firstFrom(records []byte, name string, idSize int) (key, value string, err error) {
	in := cursor{rest: records}
	var last []byte
	for len(in.rest) > 0 {
		shared, sizeAndKind := in.number(), in.number()
		if shared > len(last) {
			return "", "", errTable
		}
		last = append(last[:shared], in.take(sizeAndKind>>3)...)
		in.number() // when it was updated
		var id, target []byte
		switch sizeAndKind & 7 {
		case deletedRecord:
		case idRecord:
			id = in.take(idSize)
		case peeledRecord:
			id, _ = in.take(idSize), in.take(idSize)
		case symbolicRecord:
			target = in.take(in.number())
		default:
			in.broken = true
		}
		switch {
		case in.broken:
			return "", "", errTable
		case string(last) < name:
		case target != nil:
			return string(last), symbolic + string(target), nil
		default:
			return string(last), hex.EncodeToString(id), nil
		}
	}
	return "", "", nil
}

// A cursor reads records. Once they run out, it is broken and reads nothing.
type cursor struct {
	rest   []byte
	broken bool
}

func (c *cursor) take(n int) (taken []byte) {
	if c.broken = c.broken || n > len(c.rest); !c.broken {
		taken, c.rest = c.rest[:n], c.rest[n:]
	}
	return taken
}

// number reads git's varint, which has its high bits first and adds one for each
// further byte.
func (c *cursor) number() (n int) {
	const longest = 8 // bytes, so that n cannot overflow
	for range longest {
		b := c.take(1)
		if c.broken {
			break
		}
		if n = n<<7 | int(b[0]&0x7f); b[0] < 0x80 {
			return n
		}
		n++
	}
	c.broken = true
	return 0
}

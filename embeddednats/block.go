package embeddednats

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"
)

// A record in a block file, with integers in little-endian order:
//
//	u32 length of the whole record
//	u64 sequence
//	u64 time
//	u16 length of the subject
//	    subject
//	    payload
//	u64 HighwayHash of sequence, time, subject and payload
//
// The server can also write headers, tombstones and erased records. We cause
// none of those, so the reader takes them for damage.
const (
	seqAt        = 4
	timeAt       = 12
	subjectLenAt = 20
	subjectAt    = 22
	payloadAt    = subjectAt + len(subject)
	checksumSize = 8
	overhead     = payloadAt + checksumSize
	maxRecord    = MaxMessage + overhead

	// BlockSize is the size past which the server begins another block.
	BlockSize = 8 << 20

	blockSuffix = ".blk"
	// indexFile is the server's summary of the blocks, which it can rebuild.
	indexFile = "index.db"
)

var (
	le = binary.LittleEndian
	// subjectField is the same in every record.
	subjectField = append(le.AppendUint16(nil, uint16(len(subject))), subject...)
)

// A Store is the folder that holds the server's files.
type Store string

// A Position is the place of one message in a [Store].
type Position struct {
	Block  uint32
	Offset int64
	Seq    uint64
}

// First returns the position of a store's first message.
func First() Position { return Position{Block: 1, Seq: 1} }

// After returns the end of the message of size bytes at p. The next message is
// there, or at the start of the next block.
func (p Position) After(size int) Position {
	return Position{p.Block, p.Offset + int64(size+overhead), p.Seq + 1}
}

func (p Position) nextBlock() Position { return Position{Block: p.Block + 1, Seq: p.Seq} }

func (s Store) streamDir() string {
	return filepath.Join(string(s), "jetstream", "$G", "streams", stream)
}

func (s Store) blockDir() string { return filepath.Join(s.streamDir(), "msgs") }

// BlockPath returns the file of a block.
func (s Store) BlockPath(block uint32) string {
	return filepath.Join(s.blockDir(), strconv.FormatUint(uint64(block), 10)+blockSuffix)
}

// Blocks returns the numbers of the blocks that exist, in order.
func (s Store) Blocks() ([]uint32, error) {
	entries, err := os.ReadDir(s.blockDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var blocks []uint32
	for _, entry := range entries {
		name, isBlock := strings.CutSuffix(entry.Name(), blockSuffix)
		if n, err := strconv.ParseUint(name, 10, 32); isBlock && err == nil {
			blocks = append(blocks, uint32(n))
		}
	}
	slices.Sort(blocks)
	return blocks, nil
}

// A checksummer computes the checksums of one block's records.
type checksummer struct {
	digest *highwayhash.Digest64
	sum    [checksumSize]byte
}

func newChecksummer(block uint32) *checksummer {
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", stream, block))
	digest, err := highwayhash.NewDigest64(key[:])
	if err != nil {
		panic(err) // the key has the right length
	}
	return &checksummer{digest: digest}
}

// of returns the checksum that belongs after body, valid until the next call.
func (c *checksummer) of(body []byte) []byte {
	c.digest.Reset()
	_, _ = c.digest.Write(body[seqAt:subjectLenAt]) // a hash takes everything
	_, _ = c.digest.Write(body[subjectAt:])
	return c.digest.Sum(c.sum[:0])
}

func appendRecord(block []byte, seq, stored uint64, data []byte, sums *checksummer) []byte {
	start := len(block)
	block = le.AppendUint32(block, uint32(len(data)+overhead))
	block = le.AppendUint64(le.AppendUint64(block, seq), stored)
	block = append(append(block, subjectField...), data...)
	return append(block, sums.of(block[start:])...)
}

var (
	errShort    = errors.New("is cut short")
	errLength   = errors.New("has an impossible length")
	errSubject  = errors.New("has a changed subject")
	errChecksum = errors.New("does not match its checksum")
)

// parseRecord reads the record at the start of data. The payload comes back
// whenever the record's length allows, also with an error.
func parseRecord(data []byte, seq uint64, sums *checksummer) (payload []byte, err error) {
	if len(data) < seqAt {
		return nil, errShort
	}
	length := le.Uint32(data)
	if length < uint32(overhead) || length > uint32(maxRecord) {
		return nil, errLength
	}
	if int(length) > len(data) {
		return nil, errShort
	}
	end := int(length) - checksumSize
	payload = data[payloadAt:end:end]
	switch found := le.Uint64(data[seqAt:]); {
	case found != seq:
		return payload, fmt.Errorf("has the number %d where %d belongs", found, seq)
	case !bytes.Equal(data[subjectLenAt:payloadAt], subjectField):
		return payload, errSubject
	case !bytes.Equal(sums.of(data[:end]), data[end:length]):
		return payload, errChecksum
	}
	return payload, nil
}

// looksTorn reports whether tail, the unreadable end of the last block, is what
// an interrupted write leaves: a record cut short or partly zeros, and no other
// after it.
func looksTorn(tail []byte, seq uint64, problem error) bool {
	const zeroRun = 16 // no intact record has so many in a row
	if tail[len(tail)-1] == 0 {
		return true
	}
	nextSeq := le.AppendUint64(nil, seq+1)
	for rest := tail; ; {
		at := bytes.Index(rest, nextSeq)
		if at < 0 {
			return errors.Is(problem, errShort) || bytes.Contains(tail, make([]byte, zeroRun))
		}
		if field := at + subjectLenAt - seqAt; field < len(rest) && bytes.HasPrefix(rest[field:], subjectField) {
			return false
		}
		rest = rest[at+1:]
	}
}

// scavenge finds records by their subject, which is the same in all of them.
func scavenge(data []byte) iter.Seq[[]byte] {
	// next returns the start of the first record at or after from.
	next := func(from int) int {
		if from+subjectLenAt < len(data) {
			if at := bytes.Index(data[from+subjectLenAt:], subjectField); at >= 0 {
				return from + at
			}
		}
		return len(data)
	}
	return func(yield func([]byte) bool) {
		for start := next(0); start < len(data); {
			// Our payloads hold no bare control bytes, so the next subject is the
			// next record's. A length that reaches past it is wrong.
			limit := next(start + 1)
			end := limit
			if length := int64(le.Uint32(data[start:])); length >= int64(overhead) && length < int64(limit-start) {
				end = start + int(length)
			}
			if end-start >= overhead && !yield(data[start+payloadAt:end-checksumSize]) {
				return
			}
			start = limit
		}
	}
}

package embeddednats

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/minio/highwayhash"
)

// A server reads every block when it starts, unless its index file describes the
// store up to the last message. It leaves such a file only when it stops cleanly, so we
// write one before each start. In version 4 of that file, all numbers are varints:
//
//	magic, version
//	messages, bytes, first sequence and time, last sequence and time
//	subjects, and for each: its length and name, messages, first block, last block
//	blocks, and for each: its number, bytes, first sequence and time, last sequence
//	    and time, and three counts of kinds of message that we never have
//	the last block's number, and the checksum of its last record
//	a HighwayHash of all that
//
// A block's times count from the store's first. A server that does not accept the
// file reads all blocks, and cuts short any that has decayed, so a test holds it to this.
const (
	indexMagic   = 11
	indexVersion = 4
)

// A blockSummary is what the server wants to know of one block.
type blockSummary struct {
	number uint32
	size   int64
	// first is the sequence of its first message, and began that message's time.
	first uint64
	began int64
}

// writeIndex describes a store that ends at end to the next server. If the blocks do
// not end there, it leaves that server to find out where they do.
func (s Store) writeIndex(end Position) error {
	path := filepath.Join(s.blockDir(), indexFile)
	earlier, _ := os.ReadFile(path) // without it, each block is opened
	blocks, err := s.summarize(decodeIndex(earlier))
	if err == nil && !slices.IsSortedFunc(blocks, func(a, b blockSummary) int { return cmp.Compare(a.first, b.first) }) {
		blocks, err = s.summarize(nil)
	}
	if err != nil {
		return err
	}
	if n := len(blocks); n == 0 || blocks[n-1].number != end.Block || blocks[n-1].size != end.Offset {
		return removeIfExists(path)
	}
	var checksum [checksumSize]byte
	if _, err := peek(s.BlockPath(end.Block), checksum[:], end.Offset-checksumSize); err != nil {
		return err
	}
	return os.WriteFile(path, encodeIndex(blocks, end.Seq-1, checksum), 0o600)
}

// summarize describes each block that has a record. It reads the start of the first,
// the last and those that are not known: after a power cut, a thousand reads take too long.
func (s Store) summarize(known map[uint32]blockSummary) ([]blockSummary, error) {
	numbers, err := s.Blocks()
	if err != nil {
		return nil, err
	}
	blocks := make([]blockSummary, 0, len(numbers))
	for i, number := range numbers {
		if block, ok := known[number]; ok && i > 0 && i < len(numbers)-1 {
			blocks = append(blocks, block)
			continue
		}
		var header [subjectLenAt]byte
		size, err := peek(s.BlockPath(number), header[:], 0)
		if err != nil {
			return nil, err
		}
		if size == 0 {
			continue
		}
		block := blockSummary{number, size, le.Uint64(header[seqAt:]), int64(le.Uint64(header[timeAt:]))}
		for _, err := range s.Messages(Position{Block: number, Seq: block.first}) { // for its checksum
			if err != nil {
				return nil, err
			}
			break
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// peek fills as much of part as a file has at offset, and returns the file's size.
func peek(path string, part []byte, offset int64) (size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.ReadAt(part, offset); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	return file.Seek(0, io.SeekEnd)
}

func indexChecksum(body []byte) uint64 {
	key := sha256.Sum256([]byte(stream))
	return highwayhash.Sum64(body, key[:])
}

// decodeIndex returns the blocks that were complete when an index was written, by us or
// by the server, or nil.
func decodeIndex(index []byte) map[uint32]blockSummary {
	end := len(index) - checksumSize
	if end < 2 || index[0] != indexMagic || index[1] != indexVersion || indexChecksum(index[:end]) != le.Uint64(index[end:]) {
		return nil
	}
	var failed error
	in := bytes.NewBuffer(index[2:end])
	number := func() uint64 {
		n, err := binary.ReadUvarint(in)
		failed = cmp.Or(failed, err)
		return n
	}
	message := func() (seq uint64, time int64) {
		seq = number()
		time, err := binary.ReadVarint(in)
		failed = cmp.Or(failed, err)
		return seq, time
	}
	_, _ = number(), number()
	_, base := message()
	message()
	if number() != 1 || number() != uint64(len(subject)) || string(in.Next(len(subject))) != subject {
		return nil
	}
	_, _, _ = number(), number(), number()
	known := make(map[uint32]blockSummary)
	for left := number(); left > 1; left-- {
		block := blockSummary{number: uint32(number()), size: int64(number())}
		block.first, block.began = message()
		block.began += base
		message()
		if deleted, expiring, scheduled := number(), number(), number(); deleted|expiring|scheduled != 0 || failed != nil {
			return nil
		}
		known[block.number] = block
	}
	return known
}

func encodeIndex(blocks []blockSummary, lastSeq uint64, checksum [checksumSize]byte) []byte {
	index := []byte{indexMagic, indexVersion}
	put := func(numbers ...uint64) {
		for _, n := range numbers {
			index = binary.AppendUvarint(index, n)
		}
	}
	putMessage := func(seq uint64, time int64) { index = binary.AppendVarint(binary.AppendUvarint(index, seq), time) }

	first, last := blocks[0], blocks[len(blocks)-1]
	messages, size := lastSeq-first.first+1, int64(0)
	for _, block := range blocks {
		size += block.size
	}
	put(messages, uint64(size))
	putMessage(first.first, first.began)
	putMessage(lastSeq, last.began)
	put(1, uint64(len(subject)))
	index = append(index, subject...)
	put(messages, uint64(first.number), uint64(last.number))
	put(uint64(len(blocks)))
	for i, block := range blocks {
		// We never ask for a message by its time, so the next block's stands in for the last one's.
		next := blockSummary{first: lastSeq + 1, began: last.began}
		if i+1 < len(blocks) {
			next = blocks[i+1]
		}
		put(uint64(block.number), uint64(block.size))
		putMessage(block.first, block.began-first.began)
		putMessage(next.first-1, next.began-first.began)
		put(0, 0, 0)
	}
	put(uint64(last.number))
	index = append(index, checksum[:]...)
	return le.AppendUint64(index, indexChecksum(index))
}

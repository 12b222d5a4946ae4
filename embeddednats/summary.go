package embeddednats

import (
	"crypto/sha256"
	"encoding/binary"
	"os"
	"path/filepath"

	"github.com/minio/highwayhash"
	"golang.org/x/sys/unix"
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
// file reads the blocks, so a change of format costs time, and a test notices it.
const (
	indexMagic   = 11
	indexVersion = 4
)

// A blockSummary is what the server wants to know of one block.
type blockSummary struct {
	number uint32
	size   int64
	// first is the sequence of its first message, and began that message's time.
	first        uint64
	began, ended int64
}

// writeIndex describes a store that ends at end to the next server. If the blocks do
// not end there, it leaves that server to find out where they do.
func (s Store) writeIndex(end Position) error {
	path := filepath.Join(s.blockDir(), indexFile)
	blocks, err := s.summarize()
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

// summarize reads the start of each block that has a record.
func (s Store) summarize() ([]blockSummary, error) {
	numbers, err := s.Blocks()
	if err != nil {
		return nil, err
	}
	blocks := make([]blockSummary, 0, len(numbers))
	for _, number := range numbers {
		var header [subjectLenAt]byte
		file, err := peek(s.BlockPath(number), header[:], 0)
		if err != nil {
			return nil, err
		}
		if file.Size >= int64(overhead) {
			blocks = append(blocks, blockSummary{number, file.Size, le.Uint64(header[seqAt:]), int64(le.Uint64(header[timeAt:])), file.Mtim.Nano()})
		}
	}
	return blocks, nil
}

// peek fills part from a file, in half the system calls that [os.Open] would make. A
// large store has a thousand blocks, and a hook is waiting.
func peek(path string, part []byte, offset int64) (file unix.Stat_t, err error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd)
		if _, err = unix.Pread(fd, part, offset); err == nil {
			err = unix.Fstat(fd, &file)
		}
	}
	if err != nil {
		return file, &os.PathError{Op: "read", Path: path, Err: err}
	}
	return file, nil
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
	putMessage(lastSeq, last.ended)
	put(1, uint64(len(subject)))
	index = append(index, subject...)
	put(messages, uint64(first.number), uint64(last.number))
	put(uint64(len(blocks)))
	for i, block := range blocks {
		next := lastSeq + 1
		if i+1 < len(blocks) {
			next = blocks[i+1].first
		}
		put(uint64(block.number), uint64(block.size))
		putMessage(block.first, block.began-first.began)
		putMessage(next-1, block.ended-first.began)
		put(0, 0, 0)
	}
	put(uint64(last.number))
	index = append(index, checksum[:]...)
	key := sha256.Sum256([]byte(stream))
	return le.AppendUint64(index, highwayhash.Sum64(index, key[:]))
}

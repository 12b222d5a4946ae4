package embeddednats

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
)

// Reads start small, for a look at the tail, and grow, for a pass over it all.
const (
	firstRead   = 32 << 10
	largestRead = 512 << 10
)

// A Message is one stored message. The caller may keep Data.
type Message struct {
	At   Position
	Data []byte
}

// A RecordError says that there is no intact record where one belongs.
type RecordError struct {
	At      Position
	Problem string
	// Data is the record's payload, if it has one that can be told.
	Data []byte
	// Tail is the rest of the last block, if that looks like a write that was
	// interrupted or is still going on. Only the caller can know whether the
	// message had been acknowledged.
	Tail []byte
}

func (e *RecordError) Error() string { return e.Problem }

// Messages reads the store from a position to its end, straight from the block
// files. It changes nothing and needs no server, and one may be writing. An
// error is a [*RecordError], or a failure to read, and ends the sequence.
func (s Store) Messages(from Position) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		sc := scanner{store: s, at: from, readSize: firstRead}
		defer sc.closeBlock()
		for {
			msg, err := sc.next()
			if errors.Is(err, io.EOF) || !yield(msg, err) || err != nil {
				return
			}
		}
	}
}

type scanner struct {
	store    Store
	at       Position
	file     *os.File
	sums     *checksummer
	buf      []byte // what has been read of the block from at onwards
	readSize int
	// lastBlock is the highest block seen. All before it are complete.
	lastBlock uint32
}

func (sc *scanner) next() (Message, error) {
	for {
		if sc.file == nil {
			if err := sc.openBlock(); err != nil {
				return Message{}, err
			}
		}
		payload, problem := parseRecord(sc.buf, sc.at.Seq, sc.sums)
		if problem == nil {
			msg := Message{sc.at, payload}
			sc.at, sc.buf = sc.at.After(len(payload)), sc.buf[len(payload)+overhead:]
			return msg, nil
		}
		// A bad record is judged with all that follows it, up to a block's size.
		if len(sc.buf) <= BlockSize {
			if n, err := sc.read(); err != nil {
				return Message{}, err
			} else if n > 0 {
				continue
			}
		}
		if sc.lastBlock <= sc.at.Block {
			if err := sc.findLastBlock(); err != nil {
				return Message{}, err
			}
			if sc.lastBlock > sc.at.Block {
				continue // this block may have grown before the next was begun
			}
		}
		last := sc.lastBlock <= sc.at.Block
		switch {
		case len(sc.buf) > 0:
			return Message{}, sc.badRecord(payload, problem, last)
		case last:
			return Message{}, io.EOF
		}
		sc.closeBlock()
		sc.at = sc.at.nextBlock()
	}
}

func (sc *scanner) badRecord(payload []byte, problem error, lastBlock bool) error {
	bad := &RecordError{At: sc.at, Data: payload}
	bad.Problem = fmt.Sprintf("the record at byte %d of %d%s %v", sc.at.Offset, sc.at.Block, blockSuffix, problem)
	if lastBlock && len(sc.buf) <= BlockSize && looksTorn(sc.buf, sc.at.Seq, problem) {
		bad.Tail = sc.buf
	}
	return bad
}

// read adds to buf. Bytes that were handed out are never written again.
func (sc *scanner) read() (int, error) {
	have := len(sc.buf)
	if have == cap(sc.buf) {
		sc.buf = slices.Grow(sc.buf, sc.readSize)
		sc.readSize = min(2*sc.readSize, largestRead)
	}
	n, err := sc.file.ReadAt(sc.buf[have:cap(sc.buf)], sc.at.Offset+int64(have))
	sc.buf = sc.buf[:have+n]
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (sc *scanner) openBlock() error {
	file, err := os.Open(sc.store.BlockPath(sc.at.Block))
	if errors.Is(err, fs.ErrNotExist) {
		return &RecordError{At: sc.at, Problem: fmt.Sprintf("the block file %d%s is missing", sc.at.Block, blockSuffix)}
	}
	if err != nil {
		return err
	}
	sc.file, sc.sums = file, newChecksummer(sc.at.Block)
	return nil
}

func (sc *scanner) closeBlock() {
	if sc.file != nil {
		sc.file.Close()
		sc.file = nil
	}
}

func (sc *scanner) findLastBlock() error {
	blocks, err := sc.store.Blocks()
	if len(blocks) > 0 {
		sc.lastBlock = blocks[len(blocks)-1]
	}
	return err
}

// Scavenge returns the payload of all that looks like a record, in every block
// that is left, passing over damage. It vouches for nothing.
func (s Store) Scavenge() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		blocks, err := s.Blocks()
		if err != nil {
			yield(nil, err)
			return
		}
		for _, block := range blocks {
			data, err := s.readBlock(block)
			if err != nil {
				yield(nil, err)
				return
			}
			for payload := range scavenge(data) {
				if !yield(payload, nil) {
					return
				}
			}
		}
	}
}

func (s Store) readBlock(block uint32) ([]byte, error) {
	file, err := os.Open(s.BlockPath(block))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 2*BlockSize))
}

package embeddednats

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/fwlog/fwlog/internal/sys/durable"
)

// Import fills a store that has no blocks yet, with no server and one fsync a
// block. It stops at the first error in messages, and returns it.
func (s Store) Import(messages iter.Seq2[[]byte, error]) error { return s.ImportAt(First(), messages) }

// ImportAt is [Store.Import] for a store whose earlier messages were dropped. at
// is the start of a block.
func (s Store) ImportAt(at Position, messages iter.Seq2[[]byte, error]) error {
	if blocks, err := s.Blocks(); err != nil {
		return err
	} else if len(blocks) > 0 {
		return fmt.Errorf("import into %s: it already holds messages", s)
	}
	if err := durable.MkdirAll(s.blockDir(), 0o700); err != nil {
		return err
	}
	sums := newChecksummer(at.Block)
	var block []byte
	for data, err := range messages {
		if err != nil {
			return err
		}
		if len(data) > MaxMessage {
			return errTooLarge
		}
		if at.After(len(data)).Offset > BlockSize {
			if err := durable.WriteFile(s.BlockPath(at.Block), block, 0o600); err != nil {
				return err
			}
			at = at.nextBlock()
			sums, block = newChecksummer(at.Block), block[:0]
		}
		block = appendRecord(block, at.Seq, uint64(time.Now().UnixNano()), data, sums)
		at = at.After(len(data))
	}
	return durable.WriteFile(s.BlockPath(at.Block), block, 0o600)
}

// Trim removes all that follows end, the end of the last good message, and what a
// killed rewrite left of a block. No server may be running.
func (s Store) Trim(end Position) error {
	durable.Sweep(s.blockDir())
	blocks, err := s.Blocks()
	if err != nil {
		return err
	}
	for i := len(blocks) - 1; i >= 0 && blocks[i] > end.Block; i-- {
		if err := os.Remove(s.BlockPath(blocks[i])); err != nil {
			return err
		}
	}
	path := s.BlockPath(end.Block)
	info, err := os.Stat(path)
	if err == nil && info.Size() > end.Offset {
		err = os.Truncate(path, end.Offset)
	}
	if err != nil {
		return err
	}
	return errors.Join(durable.SyncFile(path), durable.SyncDir(s.blockDir()))
}

// forgetIndex has the next start look at each block, and removes what a killed
// rewrite left of one.
func (s Store) forgetIndex() error {
	durable.Sweep(s.blockDir())
	return removeIfExists(filepath.Join(s.blockDir(), indexFile))
}

// Files returns the files from which a server learns what the store holds.
func (s Store) Files() ([]string, error) {
	entries, err := os.ReadDir(s.blockDir())
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(s.blockDir(), entry.Name())
	}
	return paths, err
}

func removeIfExists(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

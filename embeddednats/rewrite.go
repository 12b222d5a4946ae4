package embeddednats

import (
	"fmt"
	"os"

	"github.com/fwlog/fwlog/internal/sys/durable"
)

// Find returns the position of message seq, which is to be the first in its block
// but may still follow others there. What is wrong is left for [Store.Messages] to say.
func (s Store) Find(block uint32, seq uint64) Position {
	at := Position{Block: block, Seq: seq}
	file, err := os.Open(s.BlockPath(block))
	if err != nil {
		return at
	}
	defer file.Close()
	for header := make([]byte, timeAt); ; at.Offset += int64(le.Uint32(header)) {
		if _, err := file.ReadAt(header, at.Offset); err != nil || le.Uint64(header[seqAt:]) >= seq || le.Uint32(header) < uint32(overhead) {
			return at
		}
	}
}

// DropBefore removes the messages before first, and reports whether there were any.
// A crash leaves some of them. No server may be running.
func (s Store) DropBefore(first Position) (dropped bool, err error) {
	blocks, err := s.Blocks()
	if err != nil || len(blocks) == 0 || blocks[0] >= first.Block && first.Offset == 0 {
		return false, err
	}
	if err := s.forgetIndex(); err != nil {
		return false, err
	}
	for _, block := range blocks {
		if block >= first.Block {
			break
		}
		if err := os.Remove(s.BlockPath(block)); err != nil {
			return true, err
		}
	}
	if first.Offset == 0 {
		return true, durable.SyncDir(s.blockDir())
	}
	data, err := s.readBlock(first.Block)
	if err != nil {
		return true, err
	}
	return true, durable.WriteFile(s.BlockPath(first.Block), data[min(first.Offset, int64(len(data))):], 0o600)
}

// Rewrite replaces each message in a block with what change makes of it, in one
// step. The messages keep their numbers and times. No server may be running.
func (s Store) Rewrite(block uint32, change func([]byte) ([]byte, error)) error {
	old, err := s.readBlock(block)
	if err != nil {
		return err
	}
	sums, rewritten := newChecksummer(block), make([]byte, 0, len(old))
	for len(old) >= subjectAt {
		seq, stored := le.Uint64(old[seqAt:]), le.Uint64(old[timeAt:])
		data, err := parseRecord(old, seq, sums)
		if err != nil {
			return fmt.Errorf("rewrite %d%s: message %d %w", block, blockSuffix, seq, err)
		}
		old = old[len(data)+overhead:]
		if data, err = change(data); err != nil {
			return err
		}
		rewritten = appendRecord(rewritten, seq, stored, data, sums)
	}
	if err := s.forgetIndex(); err != nil {
		return err
	}
	return durable.WriteFile(s.BlockPath(block), append(rewritten, old...), 0o600)
}

// SizeFrom returns how many bytes the blocks hold from a position on.
func (s Store) SizeFrom(from Position) (int64, error) {
	blocks, err := s.Blocks()
	size := -from.Offset
	for _, block := range blocks {
		// One that has just been dropped counts for nothing.
		if info, err := os.Stat(s.BlockPath(block)); err == nil && block >= from.Block {
			size += info.Size()
		}
	}
	return max(size, 0), err
}

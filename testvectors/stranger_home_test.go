package testvectors

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/minio/highwayhash"
)

const slotSize = 512

// A homeCheck reads the files of one home.
type homeCheck struct {
	*stranger
	// reached is the size of the outside head.
	reached uint64
	number  uint64
	// written is all that a slot can have held.
	written [][]byte
}

func (s *stranger) home(files map[string][]byte) {
	h := &homeCheck{stranger: s, written: [][]byte{make([]byte, slotSize)}}
	outside, present := files["head"]
	var spoilt [][]byte
	for slot := range slices.Chunk(outside, slotSize) {
		if anchor, _, ok := cutHead(string(slot)); ok && anchor.signedBy(s.given.Key) && bytes.Equal(slot, slotOf(anchor.note)) {
			s.addAnchor(anchor.note)
			h.reached = max(h.reached, anchor.size)
		} else {
			spoilt = append(spoilt, slot)
		}
	}
	start := cutHeader{Block: 1, Message: 1}
	if file, pruned := files["ledger/pruned/cut"]; pruned {
		if start, pruned = h.pruned(file, files["ledger/pruned/hashes"]); !pruned {
			return
		}
	}
	s.promises, h.number = func(leaf) bool { return true }, start.Message-1
	if !h.blocks(files, start.Block) {
		return
	}
	s.end()
	s.check("cut-vouched", start.Before == 0 || s.cuts[start.Event] == start.cut && s.places["seal"] > start.Event)
	if s.check("outside-head", present) && s.check("outside-length", len(outside) == 2*slotSize) {
		s.check("outside-slots", len(spoilt) == 0 || len(spoilt) == 1 && s.size > h.reached && h.torn(spoilt[0]))
	}
	id := sha256.Sum256(s.sealKey)
	seed, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(string(files[fmt.Sprintf("keys/seal-%x.key", id[:8])]), "FWLOG-PRIVATE-KEY-"))
	s.check("seal-key-held", err == nil && len(seed) == ed25519.SeedSize && bytes.HasSuffix(ed25519.NewKeyFromSeed(seed), s.sealKey))
}

func slotOf(note string) []byte {
	return []byte(note + strings.Repeat(" ", slotSize-1-len(note)) + "\n")
}

func (h *homeCheck) torn(slot []byte) bool {
	for at := range slotSize {
		if slices.ContainsFunc(h.written, func(w []byte) bool { return bytes.HasPrefix(w, slot[:at]) }) &&
			slices.ContainsFunc(h.written, func(w []byte) bool { return bytes.HasSuffix(w, slot[at:]) }) {
			return true
		}
	}
	return false
}

func (h *homeCheck) blocks(files map[string][]byte, first int) bool {
	const path = "ledger/jetstream/$G/streams/FWLOG/msgs/%d.blk"
	var blocks []int
	for name := range files {
		var block int
		if _, err := fmt.Sscanf(name, path, &block); err == nil {
			blocks = append(blocks, block)
		}
	}
	slices.Sort(blocks)
	for i, block := range blocks {
		h.check("blocks", block == first+i)
		if !h.records(files[fmt.Sprintf(path, block)], sha256.Sum256(fmt.Appendf(nil, "FWLOG-%d", block)), i == len(blocks)-1) {
			return false
		}
	}
	return true
}

func (h *homeCheck) records(data []byte, key hash, last bool) bool {
	const overhead = 36
	le := binary.LittleEndian
	for len(data) > 0 {
		length := overhead
		if len(data) >= 4 {
			length = int(le.Uint32(data))
		}
		if !h.check("record-length", overhead <= length && length <= overhead+maxCommit) {
			return false
		}
		if length > len(data) {
			return h.check("record-end", last && h.size >= h.reached)
		}
		record, sum := data[:length-8], le.Uint64(data[length-8:])
		if !h.frame(record[28:]) {
			return false
		}
		h.number++
		h.check("record-number", le.Uint64(record[4:]) == h.number)
		h.check("record-subject", string(record[20:28]) == "\x06\x00commit")
		h.check("record-checksum", highwayhash.Sum64(slices.Concat(record[4:20], record[22:]), key[:]) == sum)
		h.written, data = append(h.written, slotOf(h.lastHead)), data[length:]
	}
	return true
}

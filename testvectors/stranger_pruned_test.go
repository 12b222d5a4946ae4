package testvectors

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"
)

type cut struct {
	Before uint64 `json:"before"`
	Kept   hash   `json:"kept"`
	State  hash   `json:"state"`
	Fold   int    `json:"fold"`
}

type cutHeader struct {
	cut
	Event     uint64 `json:"event"`
	Block     int    `json:"block"`
	Message   uint64 `json:"message"`
	KeptBytes int    `json:"kept_bytes"`
}

func (l leaf) erasable() bool {
	types := strings.Fields("decision result prompt subagent.stop turn.end config.change notice malformed sandbox.blocked")
	return !l.Critical && l.Signature == "" && (slices.Contains(types, l.Type) || strings.HasPrefix(l.Type, "x."))
}

// retention takes in an event that counts.
func (s *stranger) retention(l leaf) {
	switch l.Type {
	case "log.prune", "log.expire":
		s.cuts[l.Seq] = l.Cut
	case "log.erase":
		s.waiting = slices.DeleteFunc(s.waiting, func(seq uint64) bool { return seq < l.Seq && slices.Contains(l.Erases, seq) })
	}
}

// pruned checks what stands in for the events before the cut.
func (h *homeCheck) pruned(file, hashes []byte) (header cutHeader, ok bool) {
	line, rest, _ := bytes.Cut(file, []byte("\n"))
	err := json.Unmarshal(line, &header)
	spelled, _ := json.Marshal(header)
	kept, state := rest[:min(header.KeptBytes, len(rest))], rest[min(header.KeptBytes, len(rest)):]
	if !h.check("cut-file", err == nil && bytes.Equal(spelled, line) && sha256.Sum256(kept) == header.Kept && sha256.Sum256(state) == header.State) {
		return header, false
	}
	leafHash := func(seq uint64) tlog.Hash { return tlog.Hash(hashes[seq*sha256.Size:]) }
	for len(kept) > 0 {
		commit := kept[4:][:binary.BigEndian.Uint32(kept)]
		kept = kept[4+len(commit):]
		var first leaf
		stored := commit[5:][:binary.BigEndian.Uint16(commit[3:])]
		_ = json.Unmarshal(stored, &first)
		if !h.check("cut-hashes", uint64(len(hashes)) > first.Seq*sha256.Size && leafHash(first.Seq) == tlog.RecordHash(stored)) {
			return header, false
		}
		for h.size < first.Seq {
			h.grow(subtree{1, leafHash(h.size)})
			h.lastHead = ""
			h.passAnchors()
		}
		if !h.frame(commit) {
			return header, false
		}
	}
	return header, h.check("cut-file", h.size == header.Before)
}

package projections

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/s2"
)

// An archive holds encoded sessions, compressed, in drawers that are picked by a hash
// of the id. Reading a session opens one drawer, and a snapshot compresses only those
// that have changed. So a start need not go through 60,000 sessions, which a log of ten
// million events has. A drawer is never changed in place.
type archive [256][]byte

func drawerOf(id string) int { return int(crc32.ChecksumIEEE([]byte(id))) % len(archive{}) }

// appendLine adds a session as a snapshot has it: a quoted id, a tab and the session.
func appendLine(lines []byte, id string, encoded []byte) []byte {
	lines, _ = jsontext.AppendQuote(lines, id) // an id was decoded from JSON, so it can be quoted
	return append(append(append(lines, '\t'), encoded...), '\n')
}

func appendSorted(lines []byte, sessions map[string][]byte) []byte {
	for _, id := range slices.Sorted(maps.Keys(sessions)) {
		lines = appendLine(lines, id, sessions[id])
	}
	return lines
}

// readLines yields the sessions that [appendLine] wrote, which share the memory of lines.
func readLines(lines []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		var id []byte
		for line := range bytes.Lines(lines) {
			quoted, encoded, _ := bytes.Cut(line, []byte("\t"))
			id, _ = jsontext.AppendUnquote(id[:0], quoted)
			if !yield(string(id), bytes.TrimSuffix(encoded, []byte("\n"))) {
				return
			}
		}
	}
}

func (a *archive) open(drawer int) iter.Seq2[string, []byte] {
	if a == nil || len(a[drawer]) == 0 {
		return readLines(nil)
	}
	lines, err := s2.Decode(nil, a[drawer])
	if err != nil {
		// The bytes are [archive.store]'s own, or vouched for by the log.
		panic(fmt.Sprintf("projections: open a drawer of sessions: %v", err))
	}
	return readLines(lines)
}

// find returns a session, or nil.
func (a *archive) find(wanted string) []byte {
	for id, encoded := range a.open(drawerOf(wanted)) {
		if id == wanted {
			return encoded
		}
	}
	return nil
}

// store adds sessions, in place of any that have their ids.
func (a *archive) store(sessions iter.Seq2[string, []byte]) {
	changed := make(map[int]map[string][]byte)
	for id, encoded := range sessions {
		drawer := drawerOf(id)
		if changed[drawer] == nil {
			changed[drawer] = maps.Collect(a.open(drawer))
		}
		changed[drawer][id] = encoded
	}
	var lines, packed []byte
	for drawer, content := range changed {
		lines = appendSorted(lines[:0], content)
		packed = s2.Encode(packed[:cap(packed)], lines)
		a[drawer] = bytes.Clone(packed)
	}
}

func (a *archive) appendTo(data []byte) []byte {
	size := 0
	for _, drawer := range a {
		size += binary.MaxVarintLen32 + len(drawer)
	}
	data = slices.Grow(data, size)
	for _, drawer := range a {
		data = append(binary.AppendUvarint(data, uint64(len(drawer))), drawer...)
	}
	return data
}

// readArchive returns an archive that shares the memory of data.
func readArchive(data []byte) (*archive, error) {
	a := new(archive)
	for i := range a {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return nil, errors.New("its sessions are cut short")
		}
		a[i], data = data[n:n+int(size)], data[n+int(size):]
	}
	return a, nil
}

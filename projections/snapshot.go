package projections

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
)

// foldVersion changes whenever the same events would fold into another
// snapshot, which includes learning a new event type. A pruned log keeps a snapshot
// for good, so those of version 4 and later must always decode.
const foldVersion = 4

var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// Snapshot encodes the state, and returns the detail of the event that vouches
// for those bytes. Equal states give equal bytes.
//
// The first line is the state without its sessions. Each later line is a quoted
// id, a tab and a session, which Restore leaves encoded until it is needed.
func (s *State) Snapshot() ([]byte, *events.Snapshot, error) {
	encoded := maps.Collect(s.sessions.sleepers())
	for id, session := range s.sessions.awake {
		encoded[id] = encodeSession(session)
	}
	data, err := s.encodeWith(encoded)
	return data, s.voucher(data), err
}

// Pack is [State.Snapshot] for a cache: the bytes are a third as many and restore far
// faster, and equal states may give different ones. It compresses the sessions that the
// state holds, so nobody may be reading that.
func (s *State) Pack() ([]byte, *events.Snapshot, error) {
	all, runs := &s.sessions, make(map[string][]byte)
	for id, session := range all.awake {
		if session.isOpenRun() {
			runs[id] = encodeSession(session)
		} else {
			all.sleep(session)
		}
	}
	if all.archived == nil {
		all.archived = new(archive)
	}
	all.archived.store(maps.All(all.asleep))
	all.asleep = nil
	data, err := s.encodeWith(runs)
	data = all.archived.appendTo(binary.AppendUvarint(append(data, archiveMark), uint64(all.count)))
	return data, s.voucher(data), err
}

// archiveMark, which JSON cannot hold, ends the lines of a packed snapshot. The number
// of sessions and their [archive] follow.
const archiveMark = 0

func (s *State) encodeWith(sessions map[string][]byte) ([]byte, error) {
	data, err := json.Marshal(s, encoding)
	if err != nil {
		return nil, fmt.Errorf("encode state: %w", err)
	}
	return appendSorted(append(data, '\n'), sessions), nil
}

func (s *State) voucher(data []byte) *events.Snapshot {
	return &events.Snapshot{Size: s.Size, Fold: foldVersion, Hash: sha256.Sum256(data)}
}

// Restore decodes a snapshot that voucher, taken from the log, vouches for. The
// state keeps data, which must not be changed afterwards.
func Restore(data []byte, voucher *events.Snapshot) (*State, error) {
	if voucher.Fold != foldVersion {
		return nil, fmt.Errorf("snapshot is of fold version %d, not %d", voucher.Fold, foldVersion)
	}
	if sha256.Sum256(data) != voucher.Hash {
		return nil, errors.New("snapshot is not the one that the log vouches for")
	}
	return decodeSnapshot(data)
}

func decodeSnapshot(data []byte) (s *State, err error) {
	text, packed, isPacked := bytes.Cut(data, []byte{archiveMark})
	first, lines, _ := bytes.Cut(text, []byte("\n"))
	s = new(State)
	if err := json.Unmarshal(first, s); err != nil {
		return nil, fmt.Errorf("decode snapshot: %w", err)
	}
	all := &s.sessions
	for id, encoded := range readLines(lines) {
		put(&all.asleep, id, encoded)
		if bytes.Contains(encoded, []byte(`"`+events.SandboxAgent+`"`)) && decodeSession(encoded).isOpenRun() {
			all.find(id)
		}
		all.count++
	}
	if isPacked {
		count, n := binary.Uvarint(packed)
		if all.archived, err = readArchive(packed[max(n, 0):]); err != nil {
			return nil, fmt.Errorf("decode snapshot: %w", err)
		}
		all.count = int(count)
	}
	return s, nil
}

package projections

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"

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
	data, err := json.Marshal(s, encoding)
	if err != nil {
		return nil, nil, fmt.Errorf("encode state: %w", err)
	}
	data = append(data, '\n')
	for _, id := range s.SessionIDs() {
		encoded := s.sessions.asleep[id]
		if encoded == nil {
			encoded = encodeSession(s.sessions.awake[id])
		}
		if data, err = jsontext.AppendQuote(data, id); err != nil {
			return nil, nil, fmt.Errorf("encode session id: %w", err)
		}
		data = append(append(append(data, '\t'), encoded...), '\n')
	}
	return data, &events.Snapshot{Size: s.Size, Fold: foldVersion, Hash: sha256.Sum256(data)}, nil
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

func decodeSnapshot(data []byte) (*State, error) {
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	s := new(State)
	if err := json.Unmarshal(first, s); err != nil {
		return nil, fmt.Errorf("decode snapshot: %w", err)
	}
	s.sessions.asleep = make(map[string][]byte, bytes.Count(rest, []byte("\n")))
	var id []byte
	for line := range bytes.Lines(rest) {
		quoted, encoded, _ := bytes.Cut(line, []byte("\t"))
		var err error
		if id, err = jsontext.AppendUnquote(id[:0], quoted); err != nil {
			return nil, fmt.Errorf("decode snapshot: %w", err)
		}
		s.sessions.asleep[string(id)] = bytes.TrimSuffix(encoded, []byte("\n"))
	}
	return s, nil
}

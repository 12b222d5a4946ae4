package fleet_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/test/forge"
)

// wantSince requires that the events after at are those of log from from on, and then no more.
func (s *scene) wantSince(at *fleet.Position, log *forge.Log, from uint64) {
	s.t.Helper()
	var got, want []string
	for arrival, err := range s.audit().Since(s.t.Context(), s.conn, at) {
		must(s.t, err)
		got = append(got, string(arrival.Record.Leaf))
	}
	for _, commit := range log.Commits {
		for _, record := range commit.Records {
			want = append(want, string(record.Leaf))
		}
	}
	if !slices.Equal(got, want[from:]) {
		s.t.Fatalf("want the events from %d to %d, got\n%s", from, len(want), strings.Join(got, "\n"))
	}
}

// publish stores commits as one message, whatever the stream holds.
func (s *scene) publish(log *forge.Log, commits ...events.Commit) {
	s.t.Helper()
	run := []byte("fwrun1\n")
	for _, commit := range commits {
		data, err := commit.Encode()
		must(s.t, err)
		run = append(binary.BigEndian.AppendUint32(run, uint32(len(data))), data...)
	}
	_, err := s.admin.Publish(s.t.Context(), strings.Replace(log.Head().Origin, "fwlog/", "fwlog.self.", 1), run)
	must(s.t, err)
}

func TestSinceGivesEachEventOnceAcrossRestarts(t *testing.T) {
	s, a, b := newScene(t), notes(forge.New(), 2), notes(forge.New(), 1)
	s.send(a.Commits)
	s.send(b.Commits)
	s.send(notes(a, 1).Commits)
	var got []string
	for saved, more := []byte("{}"), true; more; {
		var at fleet.Position
		must(t, json.Unmarshal(saved, &at))
		more = false
		for arrival, err := range s.audit().Since(t.Context(), s.conn, &at) {
			must(t, err)
			name := map[string]string{a.Head().Origin: "a", b.Head().Origin: "b"}[arrival.Log.Origin]
			got, more = append(got, fmt.Sprint(name, arrival.Leaf.Seq)), true
			break
		}
		var err error
		saved, err = json.Marshal(at)
		must(t, err)
	}
	if want := strings.Fields("a0 a1 a2 b0 b1 a3"); !slices.Equal(got, want) {
		t.Errorf("want %v, got %v", want, got)
	}
}

func TestSinceOutlastsTheStream(t *testing.T) {
	s, log := newScene(t), forge.New()
	var at fleet.Position
	for seq := range uint64(3) {
		s.send(log.Commits)
		s.wantSince(&at, log, seq)
		notes(log, 1)
	}
	// The new stream holds more events in fewer messages.
	s.wipe()
	s.send(log.Commits)
	s.wantSince(&at, log, 3)

	at = s.audit().End()
	s.send(notes(log, 1).Commits)
	s.wantSince(&at, log, 4)
}

func TestSinceStopsAtAFaultAndGoesOnOnceItIsMended(t *testing.T) {
	s, log := newScene(t), notes(forge.New(), 2)
	stream, err := s.admin.CreateStream(t.Context(), jetstream.StreamConfig{Name: remote.Stream, Subjects: []string{"fwlog.>"}})
	must(t, err)
	s.publish(log, log.Commits[:2]...)
	s.sendJunk(log)
	s.publish(log, log.Commits[2])
	var at fleet.Position
	s.wantSince(&at, &forge.Log{Commits: log.Commits[:2]}, 0)

	must(t, stream.DeleteMsg(t.Context(), 2))
	s.wantSince(&at, log, 2)
}

func TestSinceGivesNothingOfAFailedMessageButWhatPassed(t *testing.T) {
	s, log := newScene(t), notes(forge.New(), 3)
	var at fleet.Position
	s.send(log.Commits[:2])
	s.wantSince(&at, &forge.Log{Commits: log.Commits[:2]}, 0)

	forged := func(i int) events.Commit { return forge.Replace(log.Commits[i:], `"type":"`, `"type":"x`)[0] }
	s.publish(log, log.Commits[2], forged(3))
	s.publish(log, forged(2))
	at.After++ // as if the stream had been numbered otherwise
	s.wantSince(&at, &forge.Log{Commits: log.Commits[:3]}, 2)
}

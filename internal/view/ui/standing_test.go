package ui

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

const green = `class="state allow"`

// bury adds a call, and enough after it that following the log never reads it again.
func (s *site) bury(command string) uint64 {
	seq := s.call("old", command, events.Outcome{})
	for range 600 {
		s.call("new", "ls", events.Outcome{})
	}
	return seq
}

// flip changes one byte of the stored text, and hides that as far as a user can.
func (s *site) flip(text string) {
	s.t.Helper()
	block := embeddednats.Store(filepath.Join(s.dir, "ledger")).BlockPath(embeddednats.First().Block)
	file, err := os.OpenFile(block, os.O_RDWR, 0)
	s.must(err)
	defer file.Close()
	info, err := file.Stat()
	s.must(err)
	data, err := os.ReadFile(block)
	s.must(err)
	at := bytes.Index(data, []byte(text))
	_, err = file.WriteAt([]byte{data[at] ^ 1}, int64(at))
	s.must(errors.Join(err, os.Chtimes(block, info.ModTime(), info.ModTime())))
}

// await waits until the page at path holds piece, and returns it.
func (s *site) await(path, piece string) (page string) {
	s.t.Helper()
	fwtest.Eventually(s.t, path+" holds "+piece, func() bool {
		page = s.get(path)
		return strings.Contains(page, piece)
	})
	return page
}

func lacks(t *testing.T, page string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if strings.Contains(page, piece) {
			t.Errorf("%q is in:\n%s", piece, page)
		}
	}
}

func TestAChangedByteEndsTheGreenAtOnce(t *testing.T) {
	s := newSite(t)
	s.bury("needle")
	s.serve(nil)
	s.settle()
	s.call("new", "ls", events.Outcome{})
	s.settle()
	fwtest.Contains(t, s.get("/record"), green)

	s.call("new", "ls", events.Outcome{}) // The file's times would change for this alone.
	s.flip("needle")
	lacks(t, s.get("/record"), green, "No warnings")
	fwtest.Contains(t, s.await("/record", "Not verified"), "was changed", "log recover")

	s.flip("oeedle")
	s.await("/record", green)
}

// A rottenLog has damage that leaves no trace on its files, as a failing disk's does.
type rottenLog struct {
	Log
	rotten *atomic.Bool
}

func (l rottenLog) Records(from, to uint64) iter.Seq2[events.Record, error] {
	if !l.rotten.Load() || from > 1 {
		return l.Log.Records(from, to)
	}
	return func(yield func(events.Record, error) bool) {
		yield(events.Record{}, &ledger.DamageError{Fault: &verify.Fault{Kind: verify.Changed, Problem: "rot"}})
	}
}

// Verify takes as long over the damage as it would in a long log.
func (l rottenLog) Verify(ctx context.Context, onlyNew bool, progress func(uint64)) (*audit.Result, error) {
	if l.rotten.Load() {
		<-ctx.Done()
	}
	return l.Log.Verify(ctx, onlyNew, progress)
}

func TestAPageThatMeetsDamageIsNotGreen(t *testing.T) {
	for _, path := range []string{"/", "/search", "/session?id=s", "/event/1"} {
		t.Run(path, func(t *testing.T) {
			s, rotten := newSite(t), new(atomic.Bool)
			s.add(events.Leaf{Session: "s", Verdict: events.Deny}, &events.Decision{})
			s.serve(func(log Log) Log { return rottenLog{log, rotten} })
			s.settle()
			rotten.Store(true)
			_, page := s.request(s.client, http.MethodGet, "", path)
			fwtest.Contains(t, page, "Not verified")
			lacks(t, page, "No call has been", "No event matches")
		})
	}
}

func TestRecoveryLeadsToTheSuccessor(t *testing.T) {
	for _, damaged := range []string{"before the start", "while it runs"} {
		t.Run(damaged, func(t *testing.T) {
			s := newSite(t)
			s.call("dead", "whole", events.Outcome{})
			s.call("dead", "needle", events.Outcome{})
			s.must(s.writer.Close())
			if damaged == "before the start" {
				s.flip("needle")
				s.serve(nil)
			} else {
				s.serve(nil)
				s.settle()
				s.flip("needle")
			}
			s.await("/record", "Not verified")

			recovery, err := ledger.Recover(t.Context(), s.dir, ledger.Options{NoSync: true})
			s.must(err)
			fwtest.Contains(t, s.await("/record", "Verified"), "Verified, 1 warning", "Successor", recovery.Key)
			s.open()
			s.call("alive", "afterwards", events.Outcome{})
			lacks(t, s.await("/search", "afterwards"), ">whole<")
		})
	}
}

func TestASuccessorUnderAnotherKeyIsAFault(t *testing.T) {
	s := newSite(t)
	s.call("dead", "needle", events.Outcome{})
	s.serve(nil)
	s.settle()
	s.must(errors.Join(s.writer.Close(), os.Remove(filepath.Join(s.dir, "keys", "log.key"))))
	s.flip("needle")
	recovery, err := ledger.Recover(t.Context(), s.dir, ledger.Options{NoSync: true})
	s.must(err)
	s.open()
	s.await("/record", "Successor")
	s.settle()
	fwtest.Contains(t, s.get("/record"), "Not verified", "same private key", recovery.Key)
}

func TestAnotherLogInTheHomeIsAFault(t *testing.T) {
	s := newSite(t)
	s.call("first", "ls", events.Outcome{})
	s.serve(nil)
	s.settle()
	origin := s.writer.Head().Origin
	s.must(errors.Join(s.writer.Close(), os.RemoveAll(s.dir)))
	lacks(t, s.await("/waiting", "Not verified"), "Nothing waits")

	s.open()
	s.call("second", "ls", events.Outcome{})
	s.await("/sessions", "s-second")
	s.settle()
	record := s.get("/record")
	fwtest.Contains(t, record, "Not verified", origin, "is gone")
	lacks(t, record, "log recover")
}

func TestAnOlderCopyOfTheHomeIsAFault(t *testing.T) {
	s, older := newSite(t), t.TempDir()
	s.must(errors.Join(s.writer.Close(), os.CopyFS(older, os.DirFS(s.dir))))
	s.open()
	s.call("s", "ls", events.Outcome{})
	s.serve(nil)
	s.settle()
	s.must(errors.Join(s.writer.Close(), os.RemoveAll(s.dir), os.Rename(older, s.dir)))
	lacks(t, s.await("/waiting", "Not verified"), "Nothing waits")
	if result, err := s.server.live.(*live).log.Verify(t.Context(), false, nil); err != nil || result.OK {
		t.Errorf("the next check gives %+v, %v", result, err)
	}
}

func TestOrdinaryWorkDisturbsNothing(t *testing.T) {
	s := newSite(t)
	log, err := OpenHome(t.Context(), home.Dir(s.dir), "")
	s.must(err)
	for name, work := range map[string]func(){
		"a call":    func() { s.call("s", "ls", events.Outcome{}) },
		"a seal":    func() { s.must(s.writer.Seal(t.Context())) },
		"a restart": func() { s.must(s.writer.Close()); s.open() },
		"a new block": func() {
			for range 300 {
				s.call("s", strings.Repeat("x", 30<<10), events.Outcome{})
			}
		},
	} {
		log.Disturbed()
		if work(); log.Disturbed() {
			t.Errorf("%s would begin a check of the whole log", name)
		}
	}
	s.must(os.Remove(embeddednats.Store(filepath.Join(s.dir, "ledger")).BlockPath(2)))
	if !log.Disturbed() {
		t.Error("the loss of a block goes unnoticed")
	}
}

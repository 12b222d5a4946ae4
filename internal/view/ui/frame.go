package ui

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/view/query"
)

// A frame is what every page shows around its view.
type frame struct {
	Title string
	// Section is the entry of the navigation that the page belongs to.
	Section string
	// Now is the present, or for a bundle the time of its last event.
	Now     time.Time
	Status  status
	Version string
	Bundle  string
	Caveats []string
	Machine string
	Waiting int
	Trust   trust
	// Brake is the state that all sessions share. Resume ends a stop of them all,
	// and EndPause a pause.
	Brake            *stateView
	Resume, EndPause string
	// Self is the address from which the page is kept up to date without losing the
	// rows that it has. With none, that is its own.
	Self string
	// Busy is set on a page that has more to show even if the log does not change.
	Busy bool
	View view

	log Log
	// tooNew is set if the log holds a critical event that this version cannot fold.
	tooNew bool
}

func (s *Server) frame(name string) *frame {
	status := s.live.status()
	f := &frame{
		Title: strings.ToUpper(name[:1]) + name[1:], Section: name, Now: time.Now(),
		Status: status, Version: status.version(), Caveats: s.log.Caveats(), log: s.log,
	}
	if s.opts.Bundle != "" {
		f.Bundle, f.Now = path.Base(s.opts.Bundle), status.Last.Local()
	} else {
		f.Resume, f.EndPause = s.command("session", "resume", "--all"), s.command("pause", "--end")
	}
	s.live.read(func(x *query.Index) {
		if x.Genesis.Genesis != nil {
			f.Machine = x.Genesis.Genesis.Machine
		}
		if f.tooNew = !x.State.Unknown.IsZero(); status.Ready {
			f.Waiting, f.Trust = len(x.State.Queue.Pending(f.Now)), s.trust(x, status)
			f.Brake = newStateView(&x.State, "", f.Now)
		}
	})
	for _, c := range f.Trust.Copies {
		if c.Fault && f.Status.Fault() == nil {
			f.Status.Verdict = fmt.Errorf("%s %s: %s", c.Kind, c.Name, c.Problem)
		}
	}
	return f
}

// Unread says why a page cannot claim that there is no such event, if it cannot.
func (f *frame) Unread() string { return cmp.Or(f.log.Lacks(), f.Status.unread()) }

// Unknown is Unread for a claim that rests on details or on the state too.
func (f *frame) Unknown() string { return cmp.Or(f.Unread(), f.unfolded("")) }

// unfolded says why the events that were read may not give a session's true state,
// or for "" that of all sessions.
func (f *frame) unfolded(session string) string {
	switch {
	case f.log.Hides(session):
		return "this bundle withholds details"
	case f.tooNew:
		return "the log holds an event from a later version of fwlog"
	}
	return ""
}

// none returns a claim that there is nothing, unless there is a doubt of that.
func none(doubt, claim string) string {
	if doubt != "" {
		return "Not known: " + doubt + "."
	}
	return claim
}

package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/internal/view/ui/door"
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

	Visitor door.Visitor
	// Log is the one that the page is about. It is nil on a page about a whole fleet.
	Log *machine
	// Fleet is nil in the dashboard of one log.
	Fleet *fleetStanding
	// logs are all that the page draws on.
	logs []*machine
}

func (s *Server) frame(name string, r *http.Request) *frame {
	status := s.live.status()
	f := &frame{
		Title: strings.ToUpper(name[:1]) + name[1:], Section: name, Now: time.Now(),
		Status: status, Version: status.version(), logs: s.live.machines(seesDetails(r)), Visitor: door.VisitorOf(r),
	}
	switch {
	case s.fleet != nil:
		f.Fleet, f.Machine = s.fleet.standing(), s.fleet.Name
	case s.opts.Bundle != "":
		f.Bundle, f.Now = path.Base(s.opts.Bundle), status.Last.Local()
	default:
		f.Resume, f.EndPause = s.command("session", "resume", "--all"), s.command("pause", "--end")
	}
	if !seesDetails(r) {
		f.Caveats = []string{"your role sees no details, so searches miss them, and the state of sessions is not known"}
	}
	if status.Ready {
		f.Waiting = len(f.pending())
	}
	if s.fleet == nil {
		f.focus(f.logs[0])
	}
	return f
}

// focus makes the page one about m alone.
func (f *frame) focus(m *machine) {
	f.Log, f.Status, f.Caveats = m, m.status(), append(f.Caveats, m.Caveats()...)
	m.read(func(x *query.Index) {
		if x.Genesis.Genesis != nil && f.Fleet == nil {
			f.Machine = x.Genesis.Genesis.Machine
		}
		if f.Status.Ready {
			f.Trust, f.Brake = newTrust(m, x, f.Status), newStateView(m, &x.State, "", f.Now)
		}
	})
	for _, c := range f.Trust.Copies {
		if c.Fault && f.Status.Fault() == nil {
			f.Status.Verdict = fmt.Errorf("%s %s: %s", c.Kind, c.Name, c.Problem)
		}
	}
}

// ofOneLog wraps the builder of a page that is about the log which the request names.
func ofOneLog(build builder) builder {
	return func(r *http.Request, f *frame) (view, error) {
		if f.Log == nil {
			if !f.Status.Ready {
				return nil, nil
			}
			m, err := machineNamed(f.logs, r)
			if err != nil {
				return nil, err
			}
			f.focus(m)
		}
		return build(r, f)
	}
}

// Unread says why a page cannot claim that there is no such event, if it cannot.
func (f *frame) Unread() string {
	if f.Log != nil {
		return cmp.Or(f.Log.Lacks(), f.Status.unread())
	}
	return cmp.Or(f.Fleet.unread(), f.Status.unread(), firstDoubt(f.logs, (*machine).Lacks))
}

// Unknown is Unread for a claim that rests on details or on the state too.
func (f *frame) Unknown() string {
	logs := f.logs
	if f.Log != nil {
		logs = []*machine{f.Log}
	}
	return cmp.Or(f.Unread(), firstDoubt(logs, func(m *machine) string { return m.unfolded("") }))
}

// firstDoubt gives the first log's reason for doubt, and counts the others that have one.
func firstDoubt(logs []*machine, doubt func(*machine) string) string {
	var reasons []string
	for _, m := range logs {
		if why := doubt(m); why != "" {
			reasons = append(reasons, why)
		}
	}
	if reasons = slices.Compact(reasons); len(reasons) > 1 {
		return fmt.Sprintf("%s, and there is doubt of %s", reasons[0], term.Count(len(reasons)-1, "other log"))
	}
	return cmp.Or(reasons...)
}

// none returns a claim that there is nothing, unless there is a doubt of that.
func none(doubt, claim string) string {
	if doubt != "" {
		return "Not known: " + doubt + "."
	}
	return claim
}

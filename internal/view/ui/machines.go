package ui

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// A machineLine is how one log of a fleet stands, or one that should be there.
type machineLine struct {
	fleet.Finding
	// ID is that of its [machine], and URL its page. One that has no log has no page.
	ID, URL string
	// Quiet is set if it has not been heard from for too long.
	Quiet bool
	// Drift is how it differs from a machine that enforces and has recorded all.
	// Notes are what else there is to know.
	Drift, Notes []string
}

func newMachineLine(f fleet.Finding) machineLine {
	const day = 24 * 60 * 60
	line := machineLine{Finding: f, ID: logID(f.Name, f.Origin)}
	if f.Mode != "" {
		line.URL = link("/record", "log", line.ID)
	}
	add := func(list *[]string, applies bool, text string) {
		if applies {
			*list = append(*list, text)
		}
	}
	line.Quiet = len(f.Successors) == 0 && (f.Heard.IsZero() || f.Silent > day)
	add(&line.Drift, f.Mode == fleet.Shadow, "not enforcing")
	add(&line.Drift, f.Left, "removed the remote")
	add(&line.Drift, f.Gaps > 0, term.Count(f.Gaps, "gap"))
	add(&line.Drift, f.ApproverResets > 0, term.Count(f.ApproverResets, "approver reset"))
	add(&line.Notes, f.Predecessor != "", "a successor")
	add(&line.Notes, len(f.Successors) > 0, "succeeded")
	add(&line.Notes, f.Withheld > 0, "details withheld")
	return line
}

// Failing reports whether `fwlog fleet verify` fails it.
func (l machineLine) Failing() bool { return l.Result != fleet.OK }

// Drifting reports whether it has any drift.
func (l machineLine) Drifting() bool { return len(l.Drift) > 0 }

// Urgency orders a list, and is 0 for a machine that needs no attention.
func (l machineLine) Urgency() int {
	switch {
	case l.Failing():
		return 3
	case l.Drifting():
		return 2
	case l.Quiet:
		return 1
	}
	return 0
}

// ShortOrigin is as much of the log's id as `fwlog fleet list` shows.
func (l machineLine) ShortOrigin() string {
	return fmt.Sprintf("%.8s", strings.TrimPrefix(l.Origin, "fwlog/"))
}

// fleetStanding is how all the logs of a fleet stand.
type fleetStanding struct {
	// Lines has the most urgent first, and is otherwise in order of name.
	Lines                    []machineLine
	Failing, Drifting, Quiet int
	// Trouble is that of [fleet.Observer].
	Trouble error

	byID map[string]*machineLine
	// digest changes when any verdict does.
	digest uint32
}

func newFleetStanding(findings []fleet.Finding) *fleetStanding {
	s := &fleetStanding{byID: make(map[string]*machineLine, len(findings))}
	for _, finding := range findings {
		s.Lines = append(s.Lines, newMachineLine(finding))
	}
	slices.SortStableFunc(s.Lines, func(a, b machineLine) int { return cmp.Or(b.Urgency()-a.Urgency(), cmp.Compare(a.Name, b.Name)) })
	for i, line := range s.Lines {
		s.byID[line.ID] = &s.Lines[i]
		s.digest = crc32.Update(s.digest, crc32.IEEETable, fmt.Append(nil, line.ID, line.Result, line.Quiet, line.Drift))
	}
	count := func(has func(machineLine) bool) int { return len(pickLines(s.Lines, has)) }
	s.Failing, s.Drifting, s.Quiet = count(machineStates["failing"]), count(machineStates["drifting"]), count(machineStates["silent"])
	return s
}

// machineStates are what the list of machines can be narrowed to.
var machineStates = map[string]func(machineLine) bool{
	"":         func(machineLine) bool { return true },
	"failing":  machineLine.Failing,
	"drifting": machineLine.Drifting,
	"silent":   func(l machineLine) bool { return l.Quiet },
}

func pickLines(lines []machineLine, pick func(machineLine) bool) []machineLine {
	return slices.DeleteFunc(slices.Clone(lines), func(l machineLine) bool { return !pick(l) })
}

// verdict returns what is wrong with a log, if anything is.
func (s *fleetStanding) verdict(id string) error {
	if line := s.byID[id]; line != nil && line.Failing() {
		return fmt.Errorf("%s is %s: %s", line.Name, line.Result, line.Problem)
	}
	return nil
}

// Urgent returns the first few machines that need attention.
func (s *fleetStanding) Urgent() []machineLine {
	const most = 5
	return pickLines(s.Lines[:min(len(s.Lines), most)], func(l machineLine) bool { return l.Urgency() > 0 })
}

// Lossy reports whether the trouble is that the stream is set to drop messages.
func (s *fleetStanding) Lossy() bool { return errors.Is(s.Trouble, remote.ErrLossy) }

func (s *fleetStanding) unread() string {
	switch {
	case s.Lossy():
		return "the cluster may have dropped events"
	case s.Trouble != nil:
		return "the cluster cannot be followed"
	}
	return ""
}

type machinesView struct {
	Text, State string
	Lines       []machineLine
	// More counts the lines that are left out.
	More int
}

func (s *Server) machines(r *http.Request, f *frame) (view, error) {
	const most = 500
	if f.Fleet == nil {
		return nil, errNoPage
	}
	v := &machinesView{Text: r.URL.Query().Get("q"), State: r.URL.Query().Get("state")}
	inState := machineStates[v.State]
	if inState == nil {
		return nil, badRequest(fmt.Errorf("%q is no state; choose from failing, drifting and silent", v.State))
	}
	text := strings.ToLower(strings.TrimSpace(v.Text))
	v.Lines = pickLines(f.Fleet.Lines, func(l machineLine) bool {
		return inState(l) && strings.Contains(strings.ToLower(l.Name+" "+l.Machine+" "+l.Origin), text)
	})
	v.More = max(len(v.Lines)-most, 0)
	v.Lines = v.Lines[:len(v.Lines)-v.More]
	return v, nil
}

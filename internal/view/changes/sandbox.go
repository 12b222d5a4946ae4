package changes

import (
	"cmp"
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A SandboxNote is one thing that a sandbox saw of its program, whatever the calls said.
type SandboxNote struct {
	Seq uint64 `json:"seq"`
	Run string `json:"run"`
	// Kind is "ran", "blocked" for a write, "appeared" for a start-up file, or "ended".
	Kind string `json:"kind"`
	What string `json:"what"`
}

// addSandbox takes in a sandbox's own event, and ignores any other.
func (g *gathering) addSandbox(row query.Row) {
	note := func(kind, what string) { g.Sandbox = append(g.Sandbox, SandboxNote{row.Seq, row.Session, kind, what}) }
	switch d := row.Detail.(type) {
	case *events.SandboxStart:
		if g.Paths.Touches(row) {
			note("ran", d.Command)
		}
	case *events.SandboxBlocked:
		for _, write := range d.Writes {
			if g.Paths.NamesPath(write.Path) {
				note("blocked", write.Path+" by "+cmp.Or(write.Program, "an unknown program"))
			}
		}
	case *events.SandboxExit:
		for _, path := range d.Appeared {
			if g.Paths.NamesPath(path) {
				note("appeared", path)
			}
		}
		if g.Paths.Touches(row) {
			note("ended", query.DescribeExit(d))
		}
	}
}

func (r *Report) sandboxSection() section {
	const width = 160
	s := section{title: "Sandbox", header: []string{"Event", "Run", "Seen", "What"}, logged: []int{1, 3}}
	for _, note := range r.Sandbox {
		s.rows = append(s.rows, []string{fmt.Sprint(note.Seq), note.Run, note.Kind, term.Truncate(note.What, width)})
	}
	return s
}

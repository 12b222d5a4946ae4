package ui

import (
	"errors"
	"net/http"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/view/changes"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

// changesRows bounds the files on the page. The command line lists them all.
const changesRows = 1000

type changesView struct {
	*changes.Report
	ID, Heading string
	// More counts the files that are left out.
	More int
	// Local is set for a home's log, whose saved files are at hand.
	Local, Diffs  bool
	Undo, Command string
}

// A diffLine is a line of a diff, with the class that colours it.
type diffLine struct{ Class, Text string }

func diffLines(diff string) (lines []diffLine) {
	classes := map[byte]string{'+': "added", '-': "removed", '@': "hunk"}
	for line := range strings.Lines(diff) {
		lines = append(lines, diffLine{classes[line[0]], strings.ReplaceAll(changes.DiffLine(line), "\t", "    ")})
	}
	return lines
}

func (s *Server) changes(r *http.Request, f *frame) (view, error) {
	if f.Section = "sessions"; !f.Status.Ready {
		return nil, nil
	}
	v := &changesView{Diffs: r.URL.Query().Get("diff") != ""}
	opts := changes.Options{Paths: new(query.Filter)}
	var spans []query.Span
	f.Log.read(func(x *query.Index) {
		if session := x.Session(r.URL.Query().Get("id")); session != nil {
			workspace := session.Workspace
			v.ID, spans, opts.WorkspaceOf = session.ID, session.Spans(), func(string) string { return workspace }
		}
	})
	if spans == nil {
		return nil, httpError{errors.New("no one session has this id, as far as the log can be read"), http.StatusNotFound}
	}
	f.Title, opts.Filter = "Changes of "+query.ShortID(v.ID), query.OfSession(query.RunOrSession(v.ID))

	var err error
	if v.Local = s.opts.Dir != "" && f.Log.details; v.Local {
		if opts.Copies, err = changes.OpenCopies(s.opts.Dir); err != nil {
			return nil, err
		}
		defer opts.Copies.Close()
		v.Undo, v.Command = s.command("undo", "--session", v.ID), s.command("changes", "--session", v.ID)
	}
	bounds := query.Span{From: spans[0].From, To: spans[len(spans)-1].To}
	if v.Report, err = changes.Read(r.Context(), query.Within(f.Log, spans), bounds, opts); err != nil {
		return nil, err
	}
	v.Heading, v.More = v.Title(), max(len(v.Files)-changesRows, 0)
	v.Files = v.Files[:len(v.Files)-v.More]
	if v.Local {
		lend := func(use func(*projections.State)) { f.Log.read(func(x *query.Index) { use(&x.State) }) }
		opts.Copies.Complete(v.Report, lend, v.Diffs)
	}
	if f.Unknown() == "" {
		f.Log.read(func(x *query.Index) { err = v.AddTasks(&x.State, task.Logged) })
	}
	return v, err
}

package main

import (
	"context"
	"slices"
	"time"

	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// followers describes the home's remotes or witnesses: those named, or all.
func (a *app) followers(ctx context.Context, kind offsite.Kind, names ...string) (offsite.Statuses, error) {
	dir, state, err := a.homeAndState(ctx)
	if err != nil {
		return nil, err
	}
	return offsite.List(dir, state).Of(kind, names...), nil
}

// listFollowers prints every follower of one kind, or the note that there is none.
func (a *app) listFollowers(ctx context.Context, kind offsite.Kind, none error, asJSON bool) error {
	statuses, err := a.followers(ctx, kind)
	if err != nil {
		return err
	}
	if len(statuses) == 0 {
		a.notef("%v", none)
	}
	return a.showFollowers(statuses, asJSON)
}

var conditionStyles = map[offsite.Condition]term.Style{
	offsite.Current: term.Green, offsite.Failing: term.Yellow, offsite.Removing: term.Yellow,
	offsite.Diverged: term.Red, offsite.Orphaned: term.Red,
}

// showFollowers prints statuses, and fails if one is a fault.
func (a *app) showFollowers(statuses offsite.Statuses, asJSON bool) error {
	screen := term.Detect(a.stdout)
	for _, s := range statuses {
		if asJSON {
			if err := writeJSON(a.stdout, s); err != nil {
				return err
			}
			continue
		}
		a.printf("%s  %s: %s\n", term.Escape(s.Name), screen.Paint(conditionStyles[s.Condition], string(s.Condition)), term.Escape(s.Describe(time.Now())))
		for _, url := range s.URLs {
			a.printf("  %s\n", screen.Paint(term.Dim, term.Escape(url)))
		}
		if s.WithholdDetails {
			a.printf("  %s\n", screen.Paint(term.Dim, "details are withheld"))
		}
	}
	if slices.ContainsFunc(statuses, offsite.Status.Fault) {
		return errReported
	}
	return nil
}

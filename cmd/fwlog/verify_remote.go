package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// allRemotes is what a bare --remote means. No remote can have that name.
const allRemotes = "*"

func remoteFlag(cmd *cobra.Command, which *string) {
	cmd.Flags().StringVar(which, "remote", "", "also hold the log against its remote copies, or with =`NAME` or =URL against one")
	cmd.Flags().Lookup("remote").NoOptDefVal = allRemotes
}

// verifyRemotes adds to found how the home's log stands to its copies.
func (a *app) verifyRemotes(ctx context.Context, which string, found *finding) error {
	dir, state, err := a.homeAndState(ctx)
	if err != nil {
		return err
	}
	var args []string
	if which != allRemotes {
		args = []string{which}
	}
	sites, err := new(accessFlags).sites(dir, state, args)
	if errors.Is(err, remote.ErrNone) {
		err = errors.New("this log names no remote; if it should, it was rolled back or replaced: name the server with --remote=URL")
	}
	if err != nil {
		return withCode(exitUnchecked, err)
	}
	var unchecked []error
	for _, site := range sites {
		comparison, err := a.compareCopy(ctx, site, state)
		switch {
		case comparison.Problem != "":
			found.Problems = append(found.Problems, fmt.Sprintf("remote %s: %s", site.Name, comparison.Problem))
			found.advice = "'fwlog remote restore' keeps the local files as evidence and carries on from the copy"
		case err != nil:
			unchecked = append(unchecked, fmt.Errorf("could not verify against the remote %s: %w", site.Name, err))
		default:
			text := fmt.Sprintf("%s holds events 0-%d as they are here", site.Name, comparison.Copied-1)
			found.facts = append(found.facts, fact{"remote", text, term.Plain})
		}
	}
	if len(unchecked) == 0 {
		return nil
	}
	if len(found.Problems) == 0 {
		return withCode(exitUnchecked, errors.Join(unchecked...))
	}
	a.notef("%v", errors.Join(unchecked...))
	return nil
}

func (a *app) compareCopy(ctx context.Context, site copySite, state *projections.State) (remote.Comparison, error) {
	comparison, err := a.readCopy(ctx, site, state)
	if r := state.Offsite.Remotes[site.Name]; r != nil && !r.Diverged.IsZero() && comparison.Problem == "" {
		comparison.Problem = fmt.Sprintf("event %d records that its copy was no prefix of this log; if that has been mended, add it again", r.Diverged.Seq)
	}
	if err == nil && comparison.Copied == 0 {
		err = errors.New("it holds none of this log; run 'fwlog remote sync'")
	}
	return comparison, err
}

func (a *app) readCopy(ctx context.Context, site copySite, state *projections.State) (remote.Comparison, error) {
	log, err := a.openLog()
	if err != nil {
		return remote.Comparison{}, err
	}
	defer log.Close()
	conn, err := remote.Dial(ctx, site.Access)
	if err != nil {
		return remote.Comparison{}, err
	}
	defer conn.Close()
	return conn.Compare(ctx, log, state.Keys, site.key)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/judge/replay"
	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) taskStatusCommand() *cobra.Command {
	var (
		in     workspaceFlag
		from   sourceFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a task's evidence; exits 0 only if all is there and fresh",
		Long: `status shows the latest task of this workspace, and holds its evidence against the files
as they are now. With --bundle it goes by the log alone.

It exits 1 if evidence is missing, stale or failed, or if there is no task; 3 if it cannot
tell; and 4 if a bundle shows the task complete, but nothing trusted vouches for the bundle.`,
		Example: "  fwlog task status\n  fwlog task status --bundle log.jsonl --key \"$KEY\"",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			read := a.homeTask
			if from.bundle != "" {
				read = a.bundleTask
			}
			status, vouched, err := read(cmd.Context(), in, from)
			switch {
			case err != nil:
				return err
			case asJSON:
				err = writeJSON(a.stdout, status)
			default:
				err = status.Write(a.stdout, term.Detect(a.stdout))
			}
			switch {
			case err != nil:
				return err
			case !status.Complete:
				return errReported
			case !vouched:
				return withCode(exitUntrusted, errors.New("nothing trusted vouches for this bundle; give --key, and for a copy --anchor or --witness"))
			}
			return nil
		},
	}
	in.add(cmd)
	from.add(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) homeTask(ctx context.Context, in workspaceFlag, from sourceFlags) (_ task.Status, vouched bool, _ error) {
	log, err := a.openSource(ctx, from) // which holds it against --key
	if err != nil {
		return task.Status{}, false, err
	}
	log.Close()
	state, err := a.state(ctx)
	if err != nil {
		return task.Status{}, false, err
	}
	workspace, err := in.path()
	if err != nil {
		return task.Status{}, false, err
	}
	if state.Tasks[workspace] == nil {
		return task.Status{}, false, fmt.Errorf("%s has had no contract; %w", workspace, errNoContract)
	}
	status, err := task.Current(ctx, state.Tasks[workspace])
	if err != nil {
		return status, false, withCode(exitUnchecked, err)
	}
	return status, true, nil
}

func (a *app) bundleTask(ctx context.Context, in workspaceFlag, from sourceFlags) (_ task.Status, vouched bool, _ error) {
	log, err := a.openSource(ctx, from)
	if err != nil {
		return task.Status{}, false, err
	}
	defer log.Close()
	bundle, _ := log.(*query.Bundle)
	// Any session's call may have changed the workspace.
	if bundle.Hides("") {
		return task.Status{}, false, withCode(exitUnchecked, errors.New("a part of a log cannot show that evidence is fresh; export all of it, with details"))
	}
	fold, err := replay.Rebuild(replay.Log{Events: query.Events(ctx, log, 0, log.Head().Size)})
	if err != nil {
		return task.Status{}, false, store.ReadError(err)
	}
	t, err := pickTask(fold.State, string(in))
	if err != nil {
		return task.Status{}, false, err
	}
	status, err := task.Logged(t)
	if err != nil {
		return status, false, withCode(exitUnchecked, err)
	}
	return status, (from.key.given || len(from.anchors) > 0) && !bundle.Unvouched(), nil
}

// pickTask returns the task of a workspace on the bundle's machine, or with none named, the only task.
func pickTask(state *projections.State, workspace string) (*projections.Task, error) {
	all := slices.Sorted(maps.Keys(state.Tasks))
	switch t := state.Tasks[strings.TrimSuffix(workspace, "/")]; {
	case t != nil:
		return t, nil
	case len(all) == 0:
		return nil, errors.New("the bundle holds no task")
	case len(all) == 1 && workspace == "":
		return state.Tasks[all[0]], nil
	}
	return nil, usagef("give --workspace one of the bundle's: %s", strings.Join(all, ", "))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/log/retention"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// rewriteTime is how long a person and the daemon have for a prune or an erasure,
// each of which reads the whole log.
const rewriteTime = time.Hour

type pruneFlags struct {
	before, archive string
	to              uint64
	dryRun          bool
}

func (a *app) pruneCommand() *cobra.Command {
	var flags pruneFlags
	cmd := &cobra.Command{
		Use:   "prune (--before TIME | --to SEQ) [--archive FILE]",
		Short: "Free the room of the oldest events, behind a verified copy",
		Long: `Take the oldest events out of the home. First their copy is read and verified: the
archive, which this writes, or else a remote that has their details.

The log keeps its key, its state and a hash of each pruned event, so that old
anchors still hold. 'fwlog verify' says what was pruned and where it went. Once
an approver is enrolled, this asks for the passphrase. The policy's table
[retention] prunes by itself.`,
		Example: `  fwlog log prune --before 90d --archive /mnt/usb/2026.jsonl.gz
  fwlog log prune --to 500000`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmptyFlags(cmd, "before", "archive"); err != nil {
				return err
			}
			if flags.archive == "-" {
				return usagef("--archive needs a file, which is read back before anything is pruned")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), rewriteTime)
			defer cancel()
			err := a.prune(ctx, flags)
			if errors.Is(err, retention.ErrNothing) {
				a.notef("%v", err)
				return nil
			}
			return err
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&flags.before, "before", "", "prune the events before this `time`: 90d, 2026-12-01 or RFC 3339")
	set.Uint64Var(&flags.to, "to", 0, "prune the events up to and including `SEQ`")
	set.StringVar(&flags.archive, "archive", "", "write them to this `file` first, compressed if it ends in .gz")
	set.BoolVar(&flags.dryRun, "dry-run", false, "say what would be pruned, and change nothing")
	cmd.MarkFlagsOneRequired("before", "to")
	cmd.MarkFlagsMutuallyExclusive("before", "to")
	return cmd
}

func (a *app) openRetention(ctx context.Context) (retention.Home, error) {
	dir, err := a.home()
	if err != nil {
		return retention.Home{}, err
	}
	return retention.Open(ctx, dir)
}

// cut returns where the flags and the log allow a cut.
func (f pruneFlags) cut(ctx context.Context, h retention.Home) (retention.Cut, error) {
	now, wanted := time.Now(), f.to+1
	if f.before != "" {
		before, err := query.ParseSince(f.before, now)
		if err != nil {
			return retention.Cut{}, usagef("--before: %w", err)
		}
		if wanted, err = h.FirstSince(ctx, before); err != nil {
			return retention.Cut{}, err
		}
	} else if size := h.Log.Head().Size; f.to >= size {
		return retention.Cut{}, fmt.Errorf("there is no event %d; the last is %d", f.to, size-1)
	}
	return h.CutAt(wanted, now)
}

func (a *app) prune(ctx context.Context, flags pruneFlags) error {
	h, err := a.openRetention(ctx)
	if err != nil {
		return err
	}
	cut, err := flags.cut(ctx, h)
	if err != nil {
		return err
	}
	if cut.Why != "" {
		a.notef("the events from %d on stay: %s", cut.Before, cut.Why)
	}
	all, allErr := h.Log.StoredFrom(h.Log.Pruned())
	left, err := h.Log.StoredFrom(cut.Before)
	if err := errors.Join(allErr, err); err != nil {
		return err
	}
	what := fmt.Sprintf("events %d-%d (%s)", h.Log.Pruned(), cut.Before-1, term.Size(all-left))
	if flags.dryRun {
		a.printf("would prune %s\n", what)
		return nil
	}
	where, err := h.Secure(ctx, cut.Before, flags.archive)
	if err != nil {
		return fmt.Errorf("%w; nothing was pruned", err)
	}
	plan, err := retention.Plan(ctx, h.Log, cut.Before)
	if err != nil {
		return err
	}
	draft, err := events.NewDraft(events.Leaf{Cut: plan.Cut()}, &where)
	if err != nil {
		return err
	}
	what += ", which " + query.DescribeCopy(where) + " holds"
	if err := approver.Propose(ctx, h.Dir, "Prune "+what+".", draft); err != nil {
		return err
	}
	a.printf("pruned %s\n", term.Escape(what))
	return nil
}

// notePruned tells the person that a command which reads all of src sees only part of the log.
func (a *app) notePruned(src query.Source) {
	if caveat := query.PrunedCaveat(src); caveat != "" {
		a.notef("%s", caveat)
	}
}

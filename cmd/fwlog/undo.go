package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/log/undo"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

// An undoing is one run of the undo command.
type undoing struct {
	*app
	events.Undo
	undo.Options
	yes, dryRun bool
	// declined are the session's calls that saved files, and got no known yes.
	declined []uint64
}

func (a *app) undoCommand() *cobra.Command {
	u := &undoing{app: a}
	cmd := &cobra.Command{
		Use:   "undo [SEQ]",
		Short: "Bring back the files that a call or a session changed or deleted",
		Long: `undo shows what it would restore, and asks. It saves what it overwrites, so an
undo can be undone. It deletes nothing, and moves no branch or commit. It exits 1
if some file could not be restored. An agent may not run it.`,
		Example: `  fwlog undo 42                     the files as they were before call 42
  fwlog undo --session 3f2a         each file as the session first found it
  fwlog undo 42 --to /tmp/before    put them there, and leave the project alone`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmptyFlags(cmd, "session", "to"); err != nil {
				return err
			}
			if (len(args) == 0) == (u.Session == "") {
				return usagef("name one event, or one --session; 'fwlog changes' shows what changed, and in which event")
			}
			return u.run(cmd.Context(), args)
		},
	}
	cmd.Flags().StringVar(&u.Session, "session", "", "undo the whole session with this `id` (a prefix will do)")
	cmd.Flags().StringVar(&u.Options.To, "to", "", "put the files in this `folder`, and not where they were")
	cmd.Flags().BoolVarP(&u.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&u.dryRun, "dry-run", false, "only show what would be restored")
	return cmd
}

func (u *undoing) run(ctx context.Context, args []string) error {
	dir, err := u.home()
	if err == nil {
		err = approver.OutsideAgents(ctx, dir)
	}
	if err != nil {
		return err
	}
	state, err := u.state(ctx)
	if err != nil {
		return err
	}
	undone, err := u.findEvents(ctx, state, args)
	if err != nil {
		return err
	}
	if u.Options.To, err = realFolder(u.Options.To); err != nil {
		return usagef("--to: %w", err)
	}
	copies, err := u.openCopies()
	if err != nil {
		return err
	}
	defer copies.Close()

	plan := undo.NewPlan(copies.Reader, undone, u.Options)
	if err := u.show(plan); err != nil {
		return err
	}
	switch {
	case !plan.HasWork() && plan.Whole():
		u.printf("There is nothing to restore.\n")
	case plan.HasWork() && !u.dryRun:
		if err := u.restore(ctx, plan, copies.Reader); err != nil {
			return err
		}
	}
	if !plan.Whole() {
		return errors.New("not everything can be restored")
	}
	return nil
}

// findEvents returns the events to undo, the oldest first.
func (u *undoing) findEvents(ctx context.Context, state *projections.State, args []string) (undone []events.Event, err error) {
	log, err := u.openLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if u.Session != "" {
		if u.Session, err = sessionNamed(state, u.Session); err != nil {
			return nil, err
		}
		session := state.Session(u.Session)
		if u.Root = session.Workspace; session.First.Seq < log.Pruned() {
			u.notePruned(log)
		}
		for row, err := range query.All(ctx, log, query.OfSession(u.Session), query.Span{From: session.First.Seq, To: log.Head().Size}) {
			if err != nil {
				return nil, store.ReadError(err)
			}
			switch {
			case row.Type != events.TypeDecision || row.Fate == query.Refused:
			case !row.Declined():
				undone = append(undone, row.Event)
			case !undo.SavedBy(row.Event).List.IsZero():
				u.declined = append(u.declined, row.Seq)
			}
		}
		return undone, nil
	}
	if u.Event, err = parseSeq(args[0]); err != nil {
		return nil, err
	}
	row, err := query.Get(log, u.Event)
	if result, ok := row.Detail.(*events.Result); ok && result.Decision != 0 {
		u.Event = result.Decision
		row, err = query.Get(log, u.Event)
	}
	if err != nil {
		return nil, lookupError(err)
	}
	if row.Erased {
		return nil, fmt.Errorf("the detail of event %d was erased, and with it any files that it saved", u.Event)
	}
	if undo.SavedBy(row.Event).List.IsZero() {
		return nil, fmt.Errorf("event %d saved no files; 'fwlog changes' shows those that can be undone", u.Event)
	}
	if session := state.Session(row.Session); session != nil {
		u.Root = session.Workspace
	}
	return []events.Event{row.Event}, nil
}

// realFolder follows the symlinks in a path whose end need not exist yet.
func realFolder(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = realFolder(filepath.Dir(dir))
		return filepath.Join(resolved, filepath.Base(dir)), err
	}
	return resolved, err
}

// show lists the plan. No line is cut, since the person is about to agree to it.
func (u *undoing) show(plan *undo.Plan) error {
	base := u.Options.To
	if base == "" {
		base = u.Root
	}
	var table term.Table
	row := func(verb string, style term.Style, path, note string) {
		if base != "" {
			path = strings.TrimPrefix(path, base+"/")
		}
		table.AddCells(term.Cell{Text: verb, Style: style}, term.Cell{Text: path}, term.Cell{Text: note, Style: term.Dim})
	}
	for _, step := range plan.Steps {
		switch {
		case step.Err != nil:
			row("cannot restore", term.Red, step.To, step.Err.Error())
		case step.Mode.IsDir():
			row("restore", term.Green, step.To+"/", "")
		case step.Overwrites:
			row("overwrite", term.Yellow, step.To, term.Size(step.Size))
		default:
			row("restore", term.Green, step.To, term.Size(step.Size))
		}
	}
	for _, lost := range plan.Lost {
		row("cannot restore", term.Red, fmt.Sprint("the files of event ", lost.Seq), lost.Err.Error())
	}
	for _, path := range plan.Made {
		row("leave", term.Dim, path, "it is new, and undo deletes nothing")
	}
	for _, path := range plan.Spared {
		row("leave", term.Dim, path, "no call is known to have touched it; --to gives its copy")
	}
	if base != "" && len(plan.Steps)+len(plan.Made)+len(plan.Spared) > 0 {
		u.printf("In %s:\n", term.Escape(base))
	}
	screen := term.Detect(u.stdout)
	screen.Width = 0
	err := table.Write(u.stdout, screen)
	for _, seq := range plan.Later {
		u.printf("Call %d discarded later versions, which '%s' brings back.\n", seq, query.Command(u.homeFlag, "undo", fmt.Sprint(seq)))
	}
	for _, seq := range u.declined {
		u.printf("Call %d was asked about, and is left out. If it ran, '%s' takes it back.\n", seq, query.Command(u.homeFlag, "undo", fmt.Sprint(seq)))
	}
	return err
}

func (u *undoing) restore(ctx context.Context, plan *undo.Plan, copies *saved.Reader) (err error) {
	if err := u.confirm(ctx, plan); err != nil {
		return err
	}
	planned := make([]bool, len(plan.Steps))
	for i, step := range plan.Steps {
		planned[i] = step.Err == nil
	}
	if u.Saved, err = plan.SaveOverwritten(copies.Store); err != nil {
		return fmt.Errorf("nothing was restored, since what is there now cannot be saved: %w", err)
	}
	u.Undo.To, u.Files = u.Options.To, plan.Files()
	seq, err := u.submit(ctx, events.Leaf{}, &u.Undo)
	if err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	err = plan.Restore(copies)
	for i, step := range plan.Steps {
		if planned[i] && step.Err != nil {
			u.notef("could not restore %s: %v", step.To, step.Err)
		}
	}
	u.printf("Restored %s.\n", term.Count(plan.Files(), "file"))
	if u.Saved.Files > 0 {
		u.printf("What was overwritten is saved, and '%s' brings it back.\n", query.Command(u.homeFlag, "undo", fmt.Sprint(seq)))
	}
	return err
}

func (u *undoing) confirm(ctx context.Context, plan *undo.Plan) error {
	if u.yes {
		return nil
	}
	dir, err := u.home()
	if err != nil {
		return err
	}
	person, err := approver.Meet(ctx, dir)
	if err != nil {
		return fmt.Errorf("%w; or pass --yes", err)
	}
	defer person.Close()
	yes, err := person.Confirm(ctx, "Restore "+term.Count(plan.Files(), "file")+"?")
	if err == nil && !yes {
		return approver.ErrCancelled
	}
	return err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/secrets/decoy"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

func (a *app) decoyCommand() *cobra.Command {
	return group("decoy", "Plant false credentials, to learn when an agent looks for secrets", "  fwlog decoy plant\n  fwlog decoy list",
		a.decoyPlantCommand(), a.decoyListCommand(), a.decoyRemoveCommand())
}

// decoys is what the decoy commands work on.
type decoys struct {
	*app
	dir     home.Dir
	planted projections.Decoys
	key     signer.DigestKey
}

func (a *app) openDecoys(ctx context.Context) (d decoys, err error) {
	if d.dir, err = a.home(); err != nil {
		return d, err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		return d, err
	}
	if d.app, d.planted = a, state.Decoys; state.Size > 0 {
		d.key, err = ledger.ReadDigestKey(string(d.dir))
	}
	return d, err
}

// decoyFolder returns the person's home folder, or else the workspace that the command runs in.
func decoyFolder(inHome bool) (string, error) {
	dir, err := os.Getwd()
	if inHome {
		dir, err = os.UserHomeDir()
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if repo, found := gitdir.Find(dir); err == nil && found && !inHome {
		dir = repo.Root
	}
	return dir, err
}

// decoyPaths resolves the files that a command names, as the log has them.
func decoyPaths(names []string, inHome bool) (paths []string, err error) {
	for _, name := range names {
		if inHome && !filepath.IsAbs(name) {
			dir, err := decoyFolder(true)
			if err != nil {
				return nil, err
			}
			name = filepath.Join(dir, name)
		}
		if name, err = filepath.Abs(name); err != nil {
			return nil, err
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(name)); err == nil {
			name = filepath.Join(dir, filepath.Base(name))
		}
		paths = append(paths, name)
	}
	return paths, nil
}

func (a *app) decoyPlantCommand() *cobra.Command {
	var inHome bool
	cmd := &cobra.Command{
		Use:     "plant [FILE...]",
		Short:   "Put files of worthless credentials in this workspace, out of git's sight",
		Example: "  fwlog decoy plant\n  fwlog decoy plant --home-folder\n  fwlog decoy plant config/old-keys.json",
		RunE: func(cmd *cobra.Command, names []string) error {
			if _, err := a.ensureLog(cmd.Context()); err != nil {
				return err
			}
			d, err := a.openDecoys(cmd.Context())
			if err != nil {
				return err
			}
			return d.plant(cmd.Context(), names, inHome)
		},
	}
	cmd.Flags().BoolVar(&inHome, "home-folder", false, "plant in your home folder instead")
	return cmd
}

func (d decoys) plant(ctx context.Context, names []string, inHome bool) error {
	paths, err := decoyPaths(names, inHome)
	if len(names) == 0 {
		var dir string
		if dir, err = decoyFolder(inHome); err == nil {
			paths, err = decoy.Paths(dir, inHome, d.planted)
		}
	}
	if err == nil && len(paths) == 0 {
		d.printf("the decoys are planted already; see 'fwlog decoy list'\n")
	}
	for _, path := range paths {
		failed := decoy.Plant(path, d.key, func(plant *events.DecoyPlant) error {
			_, err := d.submit(ctx, events.Leaf{}, plant)
			return err
		})
		if err = errors.Join(err, failed); failed == nil {
			d.printf("planted %s\n", term.Escape(path))
		}
	}
	return err
}

func (a *app) decoyListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the decoys, and the last call that touched each",
		Example: "  fwlog decoy list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := a.openDecoys(cmd.Context())
			if err != nil {
				return err
			}
			return d.list(asJSON)
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

type decoyRow struct {
	Path      string            `json:"path"`
	Condition decoy.Condition   `json:"condition"`
	Planted   time.Time         `json:"planted"`
	Touched   projections.Touch `json:"touched,omitzero"`
}

func (d decoys) list(asJSON bool) error {
	table, now := term.NewTable("FILE", "CONDITION", "PLANTED", "LAST TOUCHED"), time.Now()
	for _, planted := range d.planted {
		row := decoyRow{planted.Path, decoy.Inspect(planted.DecoyPlant, d.key), planted.Planted, planted.Touched}
		if asJSON {
			if err := writeJSON(d.stdout, row); err != nil {
				return err
			}
		}
		touched := "by no recorded call"
		if t := row.Touched; t.Seq != 0 {
			touched = fmt.Sprintf("%s, by session %s (event %d)", term.Ago(t.Time, now), query.ShortID(t.Session), t.Seq)
		}
		table.Add(row.Path, string(row.Condition), term.Ago(row.Planted, now), touched)
	}
	switch {
	case asJSON:
		return nil
	case len(d.planted) == 0:
		d.notef("there are no decoys; 'fwlog decoy plant' makes some")
		return nil
	}
	return table.Write(d.stdout, term.Detect(d.stdout))
}

func (a *app) decoyRemoveCommand() *cobra.Command {
	var inHome, all bool
	cmd := &cobra.Command{
		Use:     "remove [FILE...]",
		Short:   "Delete this workspace's decoys, or those named, and stop watching them (signed by the approver)",
		Long:    "Delete decoys, and stop watching them and their values. A file that is no longer the decoy is left alone.",
		Example: "  fwlog decoy remove\n  fwlog decoy remove --home-folder\n  fwlog decoy remove --all",
		RunE: func(cmd *cobra.Command, names []string) error {
			if all && len(names) > 0 {
				return usagef("name files, or give --all, but not both")
			}
			d, err := a.openDecoys(cmd.Context())
			if err != nil {
				return err
			}
			chosen := d.planted
			if !all {
				if chosen, err = d.choose(names, inHome); err != nil {
					return err
				}
			}
			return d.remove(cmd.Context(), chosen)
		},
	}
	cmd.Flags().BoolVar(&inHome, "home-folder", false, "remove those in your home folder instead")
	cmd.Flags().BoolVar(&all, "all", false, "remove every decoy")
	cmd.MarkFlagsMutuallyExclusive("home-folder", "all")
	return cmd
}

func (d decoys) choose(names []string, inHome bool) (chosen projections.Decoys, err error) {
	if len(names) == 0 {
		dir, err := decoyFolder(inHome)
		return decoy.Within(dir, d.planted), err
	}
	paths, err := decoyPaths(names, inHome)
	for _, path := range paths {
		if d.planted.At(path) == nil {
			return nil, fmt.Errorf("%s is not a decoy; see 'fwlog decoy list'", path)
		} else if chosen.At(path) == nil {
			chosen = append(chosen, *d.planted.At(path))
		}
	}
	return chosen, err
}

func (d decoys) remove(ctx context.Context, chosen projections.Decoys) error {
	if len(chosen) == 0 {
		d.printf("there is no decoy to remove here; see 'fwlog decoy list'\n")
		return nil
	}
	summary := []string{"These decoys and their values will no longer be watched:"}
	var drafts []events.Draft
	for _, planted := range chosen {
		draft, err := events.NewDraft(events.Leaf{}, &events.DecoyRemove{Path: planted.Path})
		if err != nil {
			return err
		}
		summary, drafts = append(summary, term.Escape(planted.Path)), append(drafts, draft)
	}
	if err := approver.Propose(ctx, d.dir, strings.Join(summary, "\n  "), drafts...); err != nil {
		return err
	}
	var failed error
	for _, planted := range chosen {
		switch condition, err := decoy.Remove(planted.DecoyPlant, d.key); {
		case err != nil:
			failed = errors.Join(failed, err)
		case condition == decoy.Intact:
			d.printf("removed %s\n", term.Escape(planted.Path))
		case condition == decoy.Missing:
			d.printf("no longer watching %s, which was gone\n", term.Escape(planted.Path))
		default:
			d.printf("no longer watching %s, and left the file, which is %s\n", term.Escape(planted.Path), condition)
		}
	}
	return failed
}

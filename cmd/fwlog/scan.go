package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/judge/startup"
	"github.com/fwlog/fwlog/internal/sys/term"
)

type scanOptions struct{ json, sarif bool }

func (a *app) scanCommand() *cobra.Command {
	var opts scanOptions
	cmd := &cobra.Command{
		Use:   "scan [DIR]",
		Short: "Check the hooks, MCP servers and instructions that a repository ships",
		Long: "Check the files through which a repository acts on an agent or an editor: settings, hooks, MCP servers,\n" +
			"skills, commands, plugins, instructions, tasks and dev containers. It runs nothing, and needs no log.\n" +
			"Exits 1 if a finding is serious, and 3 if DIR, or a log that you have, cannot be read.",
		Example: "  fwlog scan ~/src/just-cloned\n  fwlog scan --sarif > fwlog.sarif",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.scan(cmd.Context(), ".", opts)
			}
			return a.scan(cmd.Context(), args[0], opts)
		},
	}
	jsonFlag(cmd, &opts.json)
	cmd.Flags().BoolVar(&opts.sarif, "sarif", false, "print a SARIF 2.1.0 log, for a code-scanning service")
	cmd.MarkFlagsMutuallyExclusive("json", "sarif")
	return cmd
}

func (a *app) scan(ctx context.Context, dir string, opts scanOptions) error {
	env, err := a.scanEnv(dir)
	if err != nil {
		return err
	}
	index, indexErr := a.packageIndex(ctx)
	env.Advisories = packages.NewStore(env.GuardHome).Advisories(index, time.Now())
	files := startup.Tree(env)
	var findings []startup.Finding
	serious := 0
	for _, file := range files {
		findings, serious = append(findings, file.Findings...), serious+len(file.Serious())
	}
	// Paths are given from here where they can be, so that a terminal or a forge can follow them.
	prefix := ""
	if filepath.IsLocal(dir) {
		prefix = dir
	}
	switch {
	case opts.sarif:
		err = writeJSON(a.stdout, startup.SARIF(findings, prefix))
	case opts.json:
		for _, finding := range findings {
			err = cmp.Or(err, writeJSON(a.stdout, finding))
		}
	default:
		a.printFindings(findings, dir)
		a.printf("%s: %s, %s\n", term.Count(len(files), "start-up file"), term.Count(serious, "serious finding"), term.Count(len(findings)-serious, "warning"))
	}
	if err == nil && serious > 0 {
		return errReported
	}
	return cmp.Or(err, indexErr)
}

// packageIndex returns the digest of the index of malicious packages, or zero if there is none.
func (a *app) packageIndex(ctx context.Context) (digest events.Hash, err error) {
	if _, noHome := a.home(); noHome == nil {
		state, err := a.stateOrEmpty(ctx)
		if err != nil {
			return digest, withCode(exitUnchecked, fmt.Errorf("no package was looked up, since the log that names the index cannot be read: %w", err))
		}
		digest = state.PackageIndex.Digest
	}
	return digest, nil
}

func (a *app) scanEnv(dir string) (env effect.Env, err error) {
	if dir == "" {
		return env, usagef("the folder's name is empty; give one, or leave it out")
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return env, usagef("%s is a file; name the repository's folder", dir)
	}
	if _, err = os.ReadDir(dir); err == nil {
		env.Workspace, err = filepath.Abs(dir)
	}
	if err == nil {
		env.Workspace, err = filepath.EvalSymlinks(env.Workspace)
	}
	if err != nil {
		return env, withCode(exitUnchecked, fmt.Errorf("nothing was scanned: %w", err))
	}
	// A CI job may have no home, and "~/.ssh" must still mean something.
	env.Home = "/home/nobody"
	if dir, err := filepath.EvalSymlinks(os.Getenv("HOME")); err == nil && filepath.IsAbs(dir) && dir != "/" {
		env.Home = dir
	}
	env.GuardHome = filepath.Join(env.Home, ".fwlog")
	if dir, err := a.home(); err == nil {
		env.GuardHome = string(dir)
	}
	return env, nil
}

func (a *app) printFindings(findings []startup.Finding, dir string) {
	screen := term.Detect(a.stdout)
	for _, finding := range findings {
		level := screen.Paint(term.Yellow, "warning")
		if finding.Serious {
			level = screen.Paint(term.Red, "serious")
		}
		a.printf("%s:%d: %s: %s [%s]\n    fix: %s\n",
			term.Escape(filepath.Join(dir, finding.File)), finding.Line, level, term.Escape(finding.Said()), finding.Rule, finding.Fix)
	}
}

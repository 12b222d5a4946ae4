package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// app is what every command shares.
type app struct {
	stdin, stdout, stderr *os.File

	homeFlag string
	// started is set once the command line has been understood.
	started bool
}

// run runs one command line and returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	code := exitCode(err)
	if !a.started {
		code = exitUsage
	}
	if code == exitUnchecked && os.Getenv(wire.RunVariable) != "" && !errors.Is(err, errReported) {
		err = errLogHidden
	}
	if !errors.Is(err, errReported) {
		a.notef("%v", err)
	}
	if code == exitUsage && !errors.Is(err, errReported) {
		fmt.Fprintf(a.stderr, "see '%s --help'\n", cmd.CommandPath())
	}
	return code
}

var errLogHidden = withCode(exitUnchecked, errors.New("a sandbox hides fwlog's log; run this command outside it"))

// home returns the home that the command works on.
func (a *app) home() (home.Dir, error) {
	dir, err := home.Find(a.homeFlag)
	if err != nil {
		return "", withCode(exitUsage, err)
	}
	return dir, nil
}

// printf writes part of a result.
func (a *app) printf(format string, args ...any) { fmt.Fprintf(a.stdout, format, args...) }

// notef writes one message that is not a result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintf(a.stderr, "fwlog: %s\n", term.EscapeLines(fmt.Sprintf(format, args...), ""))
}

// writeJSON writes v as one line.
func writeJSON[T any](w io.Writer, v T) error {
	line, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

// jsonFlag adds the --json flag to cmd.
func jsonFlag(cmd *cobra.Command, on *bool) {
	cmd.Flags().BoolVar(on, "json", false, "print one JSON object a line")
}

// refuseEmptyFlags keeps an unset shell variable from reading as a flag left out.
func refuseEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// group returns a command that only holds others.
func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("unknown command %q; did you mean '%s %s'?", args[0], cmd.CommandPath(), near[0])
		}
		return usagef("unknown command %q for '%s'", args[0], cmd.CommandPath())
	}
	cmd.AddCommand(commands...)
	return cmd
}

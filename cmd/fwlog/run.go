package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/run/child"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/secrets/curl"
	"github.com/fwlog/fwlog/vault"
)

// The exit codes that shells use for a program that did not start.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

func (a *app) runCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var assignments, files []string
	var ticket string
	cmd := &cobra.Command{
		Use:   "run [--env NAME=vault://secret]... [--env-file FILE]... -- COMMAND [ARG]...",
		Short: "Run a program with secrets in its environment, and mask them in its output",
		Long: `Run a program with secrets in its environment. Each must be bound to that program, and the use is in the log
before it starts. Its output shows references in place of the values. run exits as the program does, and ends
whatever the program left running.`,
		Example: `  fwlog run --env PGPASSWORD=vault://db#password -- psql -h db.example
  fwlog run --env-file .env -- node server.js`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the program to run, after --")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := v.find(); err != nil {
				return err
			}
			if ticket != "" {
				return v.runCurl(cmd.Context(), ticket, args)
			}
			var variables secrets.Variables
			for _, file := range files {
				if err := variables.Load(file); err != nil {
					return err
				}
			}
			for _, assignment := range assignments {
				if err := variables.Set(assignment); errors.Is(err, secrets.ErrSteers) {
					return err
				} else if err != nil {
					return withCode(exitUsage, err)
				}
			}
			return v.runProgram(cmd.Context(), variables, args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringArrayVarP(&assignments, "env", "e", nil, "set a `variable`, as NAME=vault://secret")
	flags.StringArrayVar(&files, "env-file", nil, "set the variables of a .env `file`, which may hold references")
	flags.StringVar(&ticket, "ticket", "", "written by the daemon, in front of an agent's curl")
	flags.Lookup("ticket").Hidden = true
	cmd.MarkFlagsMutuallyExclusive("ticket", "env")
	cmd.MarkFlagsMutuallyExclusive("ticket", "env-file")
	v.passphraseFlag(cmd)
	return cmd
}

func (v *vaultAccess) runProgram(ctx context.Context, variables secrets.Variables, args []string) error {
	refs, err := variables.Refs()
	if err != nil {
		return err
	}
	path, err := secrets.Resolve(args[0])
	if err != nil {
		return startError(err)
	}
	var values map[vault.Ref][]byte
	if len(refs) > 0 {
		if values, err = v.use(ctx, secrets.Use{Refs: refs, Process: path, Args: args}); err != nil {
			return err
		}
	}
	environ, err := variables.Environ(os.Environ(), values)
	if err != nil {
		return err
	}
	if inArgs := vault.FindRefs(strings.Join(args, " ")); len(inArgs) > 0 {
		v.notef("%s is passed on as it is: other programs can see arguments, so values go only into variables", inArgs[0])
	}
	return v.runMasked(child.Command{Path: path, Args: args, Env: environ}, values)
}

func (v *vaultAccess) runCurl(ctx context.Context, ticket string, args []string) error {
	request, err := curl.Parse(args[1:])
	if err != nil {
		return err
	}
	path, err := curl.Program()
	if err != nil {
		return withCode(exitNotFound, err)
	}
	values, err := v.use(ctx, secrets.Use{Ticket: ticket, Process: path, Args: args})
	if err != nil {
		return err
	}
	config, err := request.Config(values)
	if err != nil {
		return err
	}
	return v.runMasked(child.Command{Path: path, Args: curl.Args, Env: curl.Environ(os.Environ()), Extra: config}, values)
}

// use returns values once their use is in the log.
func (v *vaultAccess) use(ctx context.Context, use secrets.Use) (map[vault.Ref][]byte, error) {
	if _, err := v.store.Custody(); err != nil {
		return nil, secrets.Explain(err)
	}
	use.Dir, _ = os.Getwd() // a program can run in a folder that is gone
	reply, err := callKeyed(ctx, v, secrets.UseMethod, use)
	return reply.Values, err
}

func (v *vaultAccess) runMasked(command child.Command, values map[vault.Ref][]byte) error {
	command.Stdin, command.Stdout, command.Stderr = v.stdin, v.stdout, v.stderr
	command.Filter = func(out io.Writer) io.WriteCloser { return vault.NewMasker(out, values) }
	status, err := command.Run()
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op == "fork/exec" {
		return startError(fmt.Errorf("cannot run %s: %w", command.Path, failed.Err))
	}
	if err != nil {
		return err
	}
	if code := child.Exit(status); code != exitOK {
		return withCode(code, errReported)
	}
	return nil
}

func startError(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return withCode(exitNotFound, err)
	}
	return withCode(exitNotExecutable, err)
}

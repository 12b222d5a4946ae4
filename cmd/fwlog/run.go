package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/run"
	"github.com/fwlog/fwlog/internal/secrets"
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
			launcher := run.Launcher{Vault: v.client(), Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr}
			if ticket != "" {
				return exitAs(launcher.Curl(cmd.Context(), ticket, args))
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
			return exitAs(launcher.Program(cmd.Context(), variables, args))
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

// exitAs passes on the exit code of a program, or of the failure to start it.
func exitAs(code int, err error) error {
	if code == exitOK {
		return err
	}
	return withCode(code, cmp.Or(err, errReported))
}

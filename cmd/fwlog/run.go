package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/run"
	"github.com/fwlog/fwlog/internal/secrets"
)

func (a *app) runCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var assignments, files []string
	var ticket string
	var contain bool
	var open run.Openings
	cmd := &cobra.Command{
		Use:   "run [--sandbox] [--env NAME=vault://secret]... [--env-file FILE]... -- COMMAND [ARG]...",
		Short: "Run a program in a sandbox, or with secrets that are masked in its output",
		Long: `Run a program with secrets in its environment. Each must be bound to that program, and the use is in the log
before it starts. Its output shows references in place of the secrets. run exits as the program does, and ends
whatever the program left running.

With --sandbox the program can write only to its workspace, its own state and a private /tmp. It cannot read
credentials, and reaches the network only through fwlog's proxy. An agent's hooks keep working inside.`,
		Example: `  fwlog run --env PGPASSWORD=vault://db#password -- psql -h db.example
  fwlog run --env-file .env -- node server.js
  fwlog run --sandbox -- claude
  fwlog run --sandbox --allow-host api.example --allow-write ../out -- npm test`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the program to run, after --")
			}
			if !contain && len(open.Hosts)+len(open.Writable) > 0 {
				return errors.New("--allow-host and --allow-write go with --sandbox")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := v.find(); err != nil {
				return err
			}
			launcher := run.Launcher{Vault: v.client(), Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr}
			launcher.Vault.Offer = v.offerApproval
			if ticket != "" {
				return exitAs(launcher.Request(cmd.Context(), ticket, args))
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
			if !contain {
				return exitAs(launcher.Program(cmd.Context(), variables, args))
			}
			a.learnRegistriesOnce(cmd.Context())
			a.warnOfWrappedServers(args[0])
			code, err := launcher.Contained(cmd.Context(), open, variables, args)
			if _, misused := errors.AsType[run.UsageError](err); misused {
				code = exitUsage
			}
			return exitAs(code, err)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringArrayVarP(&assignments, "env", "e", nil, "set a `variable`, as NAME=vault://secret")
	flags.StringArrayVar(&files, "env-file", nil, "set the variables of a .env `file`, which may hold references")
	flags.BoolVar(&contain, "sandbox", false, "contain the program, and log what it tries")
	flags.StringArrayVar(&open.Hosts, "allow-host", nil, "let the sandbox reach this `host`, or HOST:PORT")
	flags.StringArrayVar(&open.Writable, "allow-write", nil, "let the sandbox write to this `path`")
	flags.StringVar(&ticket, "ticket", "", "written by the daemon, in front of an agent's curl or wget")
	flags.Lookup("ticket").Hidden = true
	cmd.MarkFlagsMutuallyExclusive("ticket", "sandbox")
	cmd.MarkFlagsMutuallyExclusive("ticket", "env")
	cmd.MarkFlagsMutuallyExclusive("ticket", "env-file")
	v.passphraseFlag(cmd)
	return cmd
}

// offerApproval spares the approver a second terminal, if they are at this one.
func (v *vaultAccess) offerApproval(ctx context.Context, id string) error {
	p, err := approver.MeetApprover(ctx, v.dir)
	if err != nil {
		return nil // the hold waits for an answer from elsewhere
	}
	defer p.Close()
	const life = time.Minute // it is spent at once
	item, err := v.present(p, id, &approvalTerms{life: lifetime(life)})
	if err == nil {
		err = p.Unlock(ctx)
	}
	if err == nil {
		_, err = p.Submit(ctx, item.Leaf(), item.Approval(time.Now().Add(life)))
	}
	return err
}

// exitAs passes on the exit code of a program, or of the failure to start it.
func exitAs(code int, err error) error {
	if code == exitOK {
		return err
	}
	return withCode(code, cmp.Or(err, errReported))
}

// Package run starts a program with secrets from the vault, and masks them in its
// output. It can also contain the program in a sandbox, behind a proxy.
package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"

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

// A Launcher starts one program, as the last thing that this process does. Its
// methods return the code to exit with, which is 0 for an error of fwlog's own.
type Launcher struct {
	Vault                 secrets.Client
	Stdin, Stdout, Stderr *os.File
}

// Program runs args with variables in its environment.
func (l Launcher) Program(ctx context.Context, variables secrets.Variables, args []string) (exit int, err error) {
	refs, err := variables.Refs()
	if err != nil {
		return 0, err
	}
	path, err := secrets.Resolve(args[0])
	if err != nil {
		return notStarted(err)
	}
	var given secrets.Reply
	if len(refs) > 0 {
		if given, err = l.Vault.Use(ctx, secrets.Use{Refs: refs, Process: path, Args: args}); err != nil {
			return 0, err
		}
	}
	environ, err := variables.Environ(os.Environ(), given.Values)
	if err != nil {
		return 0, err
	}
	if inArgs := vault.FindRefs(strings.Join(args, " ")); len(inArgs) > 0 {
		l.Vault.Notef("%s is passed on as it is: other programs can see arguments, so values go only into variables", inArgs[0])
	}
	return l.masked(child.Command{Path: path, Args: args, Env: environ}, given.Secrets())
}

// Request runs an agent's curl or wget, for which the daemon has issued ticket.
func (l Launcher) Request(ctx context.Context, ticket string, args []string) (exit int, err error) {
	request, err := curl.Parse(args)
	if err != nil {
		return 0, err
	}
	path, err := request.Path(ctx)
	if err != nil {
		return exitNotFound, err
	}
	given, err := l.Vault.Use(ctx, secrets.Use{Ticket: ticket, Process: path, Args: args})
	if err != nil {
		return 0, err
	}
	launch, err := request.Launch(given.Values)
	if err != nil {
		return 0, err
	}
	return l.masked(child.Command{Path: path, Args: launch.Args, Env: curl.Environ(os.Environ()), Extra: launch.Piped, Files: launch.Files}, given.Secrets())
}

func (l Launcher) masked(command child.Command, values map[vault.Ref][]byte) (exit int, err error) {
	command.Stdin, command.Stdout, command.Stderr = l.Stdin, l.Stdout, l.Stderr
	command.Filter = func(out io.Writer) io.WriteCloser { return vault.NewMasker(out, values) }
	status, err := command.Run()
	if err != nil {
		return failedToRun(command.Path, err)
	}
	return child.Exit(status), nil
}

func failedToRun(path string, err error) (exit int, _ error) {
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op == "fork/exec" {
		return notStarted(fmt.Errorf("cannot run %s: %w", path, failed.Err))
	}
	return 0, err
}

func notStarted(err error) (exit int, _ error) {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, err
	}
	return exitNotExecutable, err
}

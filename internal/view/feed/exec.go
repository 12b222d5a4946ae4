package feed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

const execLimit = time.Minute

// Exec is the sink that runs a shell command for each event. Logged text is never
// part of the command: the event comes on stdin, and its fields in variables.
type Exec struct {
	Command        string
	Format         Format
	Stdout, Stderr *os.File
	Retry          Retry

	// limit, if set, replaces execLimit.
	limit time.Duration
}

// Batch implements [Sink]. It is one, so that a restart repeats one alert at most.
func (Exec) Batch() int { return 1 }

// Deliver implements [Sink].
func (e Exec) Deliver(ctx context.Context, rows []query.Row) error {
	for _, row := range rows {
		if err := e.Retry.Do(ctx, func() error { return e.run(ctx, row) }); err != nil {
			return fmt.Errorf("event %d of %s: %w", row.Seq, row.Machine, err)
		}
	}
	return nil
}

func (e Exec) run(ctx context.Context, row query.Row) error {
	line, err := e.Format(row)
	if err != nil {
		return err
	}
	limit := cmp.Or(e.limit, execLimit)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", e.Command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(line, '\n')), e.Stdout, e.Stderr
	cmd.Env = os.Environ()
	for _, f := range append(fields(row),
		field{"machine", row.Machine}, field{"origin", row.Origin}, field{"seq", strconv.FormatUint(row.Seq, 10)},
		field{"severity", strings.ToLower(severityOf(row.Event).String())},
	) {
		cmd.Env = append(cmd.Env, "FWLOG_EVENT_"+strings.ToUpper(f.name)+"="+plain(f.value))
	}
	// A group of its own lets a time-out end the whole of a pipeline.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// What it leaves in the background may hold stdin without reading it.
	cmd.WaitDelay = time.Second

	const cannotRun, notFound = 126, 127 // as the shell exits
	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return Temporary(fmt.Errorf("the --exec command was still running after %s", term.Duration(limit)))
	case cmd.ProcessState.ExitCode() == cannotRun, cmd.ProcessState.ExitCode() == notFound:
		return fmt.Errorf("the shell could not run the --exec command (%w); check its name and mode", err)
	default:
		return Temporary(fmt.Errorf("the --exec command failed: %w", err))
	}
}

// Package demo shows what fwlog does, in a scratch folder.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/internal/daemon"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

// Run plays a session through the daemon, undoes a deletion, contains a script,
// verifies the log, and then has a changed copy caught. It leaves nothing behind.
// It runs this program again for the undo and the sandbox, so that must be fwlog.
func Run(ctx context.Context, w io.Writer, screen term.Screen) error {
	root, err := os.MkdirTemp("", "fwlog-demo-")
	if err != nil {
		return fmt.Errorf("make a scratch folder: %w; set TMPDIR to one that can be written", err)
	}
	// Nothing is written until the folder is gone: a closed pipe ends the program.
	d := &demo{screen: screen}
	err = errors.Join(d.run(ctx, root), os.RemoveAll(root))
	_, writeErr := d.out.WriteTo(w)
	return errors.Join(err, writeErr)
}

type demo struct {
	out    bytes.Buffer
	screen term.Screen
	steps  int
}

func (d *demo) step(title string) {
	if d.steps++; d.steps > 1 {
		d.out.WriteByte('\n')
	}
	fmt.Fprintf(&d.out, "%s\n\n", d.screen.Paint(term.Bold, fmt.Sprintf("%d. %s", d.steps, title)))
}

func (d *demo) say(style term.Style, text string) {
	fmt.Fprintln(&d.out, d.screen.Paint(style, term.EscapeLines(text, "   ")))
}

func (d *demo) run(ctx context.Context, root string) error {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return err
	}
	agent, err := newAgent(root)
	if err != nil {
		return err
	}
	var key string
	err = withDaemon(ctx, agent.log, func(ctx context.Context) (err error) {
		if key, err = d.session(ctx, agent); err != nil {
			return err
		}
		if err := d.undo(ctx, agent); err != nil {
			return err
		}
		return d.contain(ctx, agent)
	})
	if err != nil {
		return err
	}

	d.step("The record is whole (fwlog verify)")
	report, err := ledger.Verify(ctx, string(agent.log), verify.Options{Key: key})
	if err != nil {
		return err
	}
	d.say(term.Green, fmt.Sprintf("verified: %s under a signed head, %d of them sealed", term.Count(report.Size, "event"), report.Sealed))

	d.step(fmt.Sprintf("In a copy, someone changes one byte: %s becomes %s", thief, disguise))
	fault, err := tamper(ctx, agent.log, filepath.Join(root, "copy"), key)
	if err != nil {
		return err
	}
	d.say(term.Red, "verify fails: "+fault.Error())
	fmt.Fprintln(&d.out, "\nThe scratch folder has been removed. To record your own agents: fwlog install")
	return nil
}

// withDaemon runs the daemon in this process, so that it cannot outlive it. The daemon
// outlasts an interrupt until use has returned, or a command would start another.
func withDaemon(ctx context.Context, dir home.Dir, use func(context.Context) error) error {
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	ready := make(chan struct{})
	group.Go(func() error { return daemon.Run(lasting, daemon.Options{Home: dir, Ready: func() { close(ready) }}) })
	group.Go(func() error {
		defer stop()
		select {
		case <-ready:
			return use(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return group.Wait()
}

// session plays the agent's script, shows its timeline, and returns the log's key.
func (d *demo) session(ctx context.Context, agent *agent) (key string, err error) {
	if err := agent.play(ctx); err != nil {
		return "", err
	}
	log, err := ledger.OpenReader(string(agent.log))
	if err != nil {
		return "", err
	}
	defer log.Close()
	d.step("A scripted agent fixes a test, and reads a web page that tells it what to do (fwlog tail)")
	rows := query.All(ctx, log, &query.Filter{Brief: true}, query.Span{To: log.Head().Size})
	if _, err := query.NewPrinter(&d.out, d.screen, query.Lines).PrintAll(rows); err != nil {
		return "", err
	}
	d.step("None of those commands was really run. Of the last one, the agent was told:")
	d.say(term.Plain, agent.lastRefusal)
	return log.Key(), nil
}

// tamper changes one byte in a copy of the home, and returns what verify finds.
func tamper(ctx context.Context, dir home.Dir, copyDir, key string) (*verify.Fault, error) {
	if err := os.CopyFS(copyDir, os.DirFS(string(dir))); err != nil {
		return nil, err
	}
	block := embeddednats.Store(filepath.Join(copyDir, "ledger")).BlockPath(embeddednats.First().Block)
	data, err := os.ReadFile(block)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(block, bytes.Replace(data, []byte(thief), []byte(disguise), 1), 0o600); err != nil {
		return nil, err
	}
	_, err = ledger.Verify(ctx, copyDir, verify.Options{Key: key})
	if fault, ok := errors.AsType[*verify.Fault](err); ok {
		return fault, nil
	}
	return nil, errors.Join(errors.New("verify did not catch the change"), err)
}

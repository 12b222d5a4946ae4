package approver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"

	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/signer"
)

// ErrCancelled reports that the person said no, or ended the input.
var ErrCancelled = errors.New("cancelled")

// A Terminal is where a person reads what they sign and types their answers.
// Redirecting the standard streams changes neither.
type Terminal struct {
	// Screen is what the terminal can show.
	Screen term.Screen

	tty   *os.File
	input *bufio.Reader
}

func newTerminal(tty *os.File) *Terminal {
	return &Terminal{term.Detect(tty), tty, bufio.NewReader(tty)}
}

// Close releases the terminal.
func (t *Terminal) Close() error { return t.tty.Close() }

// Write implements [io.Writer]. It escapes nothing.
func (t *Terminal) Write(p []byte) (int, error) { return t.tty.Write(p) }

// Printf writes to the terminal. It escapes nothing.
func (t *Terminal) Printf(format string, args ...any) { fmt.Fprintf(t.tty, format, args...) }

// Line asks for one line.
func (t *Terminal) Line(ctx context.Context, prompt string) (string, error) {
	line, err := t.ask(ctx, prompt, true)
	return strings.TrimSpace(line), err
}

// Confirm asks a question whose answer is no unless it is yes.
func (t *Terminal) Confirm(ctx context.Context, question string) (bool, error) {
	answer, err := t.Line(ctx, question+" [y/N] ")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}

// Secret asks for one line without showing it.
func (t *Terminal) Secret(ctx context.Context, prompt string) (string, error) {
	return t.ask(ctx, prompt, false)
}

// NewPassphrase asks for a passphrase twice.
func (t *Terminal) NewPassphrase(ctx context.Context) (string, error) {
	passphrase, err := t.Secret(ctx, fmt.Sprintf("New passphrase (%d characters or more): ", signer.MinPassphrase))
	if err != nil {
		return "", err
	}
	if err := signer.CheckPassphrase(passphrase); err != nil {
		return "", err
	}
	again, err := t.Secret(ctx, "The same passphrase again: ")
	if err != nil {
		return "", err
	}
	if norm.NFKC.String(again) != norm.NFKC.String(passphrase) {
		return "", errors.New("the two passphrases differ")
	}
	return passphrase, nil
}

func (t *Terminal) ask(ctx context.Context, prompt string, echo bool) (string, error) {
	// The mode changes before the prompt shows, so that a quick answer is hidden too.
	restore, err := t.lineMode(echo)
	if err != nil {
		return "", fmt.Errorf("set up the terminal: %w", err)
	}
	defer restore()
	t.Printf("%s", prompt)

	// Not every system can interrupt a read of a terminal, so it is left behind.
	typed := make(chan string, 1)
	go func() {
		defer close(typed)
		if line, err := t.input.ReadString('\n'); err == nil {
			typed <- strings.TrimRight(line, "\r\n")
		}
	}()
	var line string
	var answered bool
	select {
	case line, answered = <-typed:
	case <-ctx.Done():
	}
	if !answered || !echo {
		t.Printf("\n")
	}
	if !answered {
		return "", ErrCancelled
	}
	return line, nil
}

func (t *Terminal) lineMode(echo bool) (restore func(), err error) {
	fd := int(t.tty.Fd())
	before, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return nil, err
	}
	mode := *before
	mode.Lflag |= unix.ICANON | unix.ISIG
	mode.Iflag |= unix.ICRNL
	if !echo {
		mode.Lflag &^= unix.ECHO
	}
	return func() { _ = unix.IoctlSetTermios(fd, setTermios, before) }, unix.IoctlSetTermios(fd, setTermios, &mode)
}

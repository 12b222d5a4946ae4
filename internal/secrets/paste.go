package secrets

import (
	"bytes"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	// maxTyped is where Linux cuts a typed line, without a word.
	maxTyped = 4095
	// pasteGap is the longest pause within one paste.
	pasteGap = 100 * time.Millisecond
)

// CheckTyped fails if line, just read from tty, is only the beginning of what was
// pasted. It discards the rest, which the shell would otherwise run and remember.
func CheckTyped(tty *os.File, line string) error {
	fd := int(tty.Fd())
	// Only in raw mode can a last line with no end be read.
	before, err := term.MakeRaw(fd)
	if err != nil {
		return err
	}
	cut := len(line) >= maxTyped
	for rest := make([]byte, maxTyped); hasInput(fd); {
		n, err := tty.Read(rest)
		if err != nil {
			break
		}
		cut = cut || len(bytes.TrimSpace(rest[:n])) > 0
	}
	if err := term.Restore(fd, before); err != nil || !cut {
		return err
	}
	return errors.New("the prompt takes one line of under 4 KiB, so nothing was stored; pipe a longer value in, or redirect it from a file")
}

// hasInput uses select, as poll does not work on terminals under macOS.
func hasInput(fd int) bool {
	for {
		var readable unix.FdSet
		readable.Set(fd)
		timeout := unix.NsecToTimeval(int64(pasteGap))
		if n, err := unix.Select(fd+1, &readable, nil, nil, &timeout); !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

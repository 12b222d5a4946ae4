package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

func (a *app) anchorCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "anchor --file FILE",
		Short: "Append the signed head to a file that is kept elsewhere",
		Long: `Append the signed head to a file that this machine's user cannot rewrite, or that
is taken away. 'fwlog verify --anchor FILE' then catches a log that was rolled
back or replaced. If the log contradicts a head in the file, nothing is appended
and the exit status is 1.`,
		Example: `  fwlog log anchor --file /mnt/usb/heads.txt
  fwlog verify --anchor /mnt/usb/heads.txt`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if isStdio(path) {
				return usagef("name the file with --file FILE; 'fwlog log head' prints the head")
			}
			log, err := a.openLog()
			if err != nil {
				return err
			}
			defer log.Close()
			return a.anchor(log, path)
		},
	}
	cmd.Flags().StringVar(&path, "file", "", "the `file` to append to, which is made if need be")
	return cmd
}

func (a *app) anchor(log *ledger.Reader, path string) error {
	var old []byte
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		old, _ = os.ReadFile(path) // a drop box may be written and not read
	}
	saved, err := verify.ReadAnchors(bytes.NewReader(old), path)
	if err != nil {
		return fmt.Errorf("%w; mend it, or name another file", err)
	}
	head := log.Head()
	if len(saved) > 0 {
		// The others were held against the log when the last was saved.
		last := saved[len(saved)-1]
		if last.Head.Origin != head.Origin {
			return fmt.Errorf("%s is of the log %s, and this is %s; each log needs a file of its own", last.Source, last.Head.Origin, head.Origin)
		}
		root, err := log.RootAt(min(last.Head.Size, head.Size))
		if err != nil {
			return readError(err)
		}
		if root != last.Head.Root {
			return fmt.Errorf("the log was rolled back or rewritten: it does not extend %s; see '%s'", last.Source, term.Command("fwlog", "verify", "--anchor", path))
		}
		if last.Head.Size == head.Size {
			a.printf("%s already holds the head over %s\n", term.Escape(path), term.Count(head.Size, "event"))
			return nil
		}
	}
	entry, err := continuation(old, head.Note)
	if err == nil {
		err = appendFile(path, entry)
	}
	if err != nil {
		return fmt.Errorf("cannot append the head: %w", err)
	}
	a.printf("anchored %s in %s\n", term.Count(head.Size, "event"), term.Escape(path))
	return nil
}

// continuation returns what adds text to a file that holds old, in the encoding
// that an editor may have left it in. An empty line parts the two.
func continuation(old, text []byte) ([]byte, error) {
	if len(old) > 0 {
		text = slices.Concat([]byte("\n"), text)
	}
	switch string(old[:min(2, len(old))]) {
	case "\xff\xfe":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Bytes(text)
	case "\xfe\xff":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes(text)
	case "\x1f\x8b":
		return nil, errors.New("the file is compressed; unpack it first")
	}
	return text, nil
}

func appendFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if info, statErr := file.Stat(); err == nil && statErr == nil && info.Mode().IsRegular() {
		err = file.Sync()
		_ = durable.SyncDir(filepath.Dir(path)) // a drop box cannot be opened
	}
	return errors.Join(err, file.Close())
}

// readAnchors returns the heads in files, each of which must hold one.
func readAnchors(paths []string) ([]verify.Anchor, error) {
	var all []verify.Anchor
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, unreadable(path, err)
		}
		anchors, err := verify.ReadAnchors(file, path)
		file.Close()
		if err == nil && len(anchors) == 0 {
			err = fmt.Errorf("%s holds no head; 'fwlog log anchor --file' saves one", path)
		}
		if err != nil {
			return nil, withCode(exitUnchecked, err)
		}
		all = append(all, anchors...)
	}
	return all, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/verify"
)

// A source is a log that is open for reading: the home's, or a bundle.
type source interface {
	query.Provable
	Refresh() (changed bool, err error)
	Close() error
}

// sourceFlags say which log a command reads.
type sourceFlags struct {
	bundle bundleFlag
	key    keyFlag
}

func (f *sourceFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.bundle, "bundle", "read this exported `file`, and not the home's log")
	f.key.add(cmd)
}

// bundleFlag does not let an unset variable pass for the home's log.
type bundleFlag string

func (f *bundleFlag) String() string { return string(*f) }
func (*bundleFlag) Type() string     { return "file" }

func (f *bundleFlag) Set(path string) error {
	if *f = bundleFlag(path); path == "" {
		return errors.New("it is empty; name a file, or leave the flag out")
	}
	return nil
}

// openSource opens the log that flags name, which must be sound.
func (a *app) openSource(ctx context.Context, flags sourceFlags) (source, error) {
	key, err := flags.key.resolve()
	if err != nil {
		return nil, err
	}
	if flags.bundle == "" {
		log, err := a.openLog()
		if err != nil {
			return nil, err
		}
		if key != "" && key != log.Key() {
			return nil, fmt.Errorf("this is the log %s, and not the one of --key; see 'fwlog verify --key'", log.Head().Origin)
		}
		return log, nil
	}
	log, err := a.openBundle(ctx, string(flags.bundle), key)
	if err != nil {
		return nil, err
	}
	if log.Fault != nil {
		log.Close()
		return nil, fmt.Errorf("%s fails its check: %w; 'fwlog ui --bundle' shows what is intact", flags.bundle, log.Fault)
	}
	if key == "" {
		a.notef("the bundle is intact, but without --key it could be anyone's")
	}
	for _, caveat := range log.Caveats() {
		a.notef("%s", caveat)
	}
	return log, nil
}

func (a *app) openBundle(ctx context.Context, path, key string) (*query.Bundle, error) {
	in, err := a.openInput(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	progress := term.NewProgress(a.stderr, "verifying")
	defer progress.Clear()
	log, err := query.OpenBundle(ctx, in, verify.Options{Key: key, Progress: func(size uint64) { progress.Update(size, 0) }})
	if _, bad := errors.AsType[*verify.Fault](err); bad {
		return nil, fmt.Errorf("%s fails its check: %w", path, err)
	}
	return log, store.ReadError(err)
}

// openInput opens the file at path, or for "-" stdin.
func (a *app) openInput(path string) (*os.File, error) {
	if path == "-" {
		return a.stdin, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, usagef("%s is a folder; name a file, or for a home pass --home", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	return file, nil
}

// unreadable explains why the file at path could not be opened.
func unreadable(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if errors.Is(err, os.ErrNotExist) {
		return withCode(exitUnchecked, fmt.Errorf("there is no file %q; check its name", path))
	}
	return withCode(exitUnchecked, fmt.Errorf("cannot read %s: %w", path, err))
}

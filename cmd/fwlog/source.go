package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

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
	trustFlags
}

func (f *sourceFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.bundle, "bundle", "read this exported `file`, and not the home's log")
	f.key.add(cmd)
	cmd.Flags().StringArrayVar(&f.anchors, "anchor", nil, "a `file` of saved heads that vouch for the bundle")
	cmd.Flags().StringArrayVar(&f.witnesses, "witness", nil, "the `key` of a witness whose cosignature vouches for the bundle")
}

var errNeedsBundle = usagef("--anchor and --witness go with --bundle here; 'fwlog verify' holds the home's log against them")

// options returns what the log is held against.
func (f sourceFlags) options() (verify.Options, error) {
	if f.bundle == "" && len(f.anchors)+len(f.witnesses) > 0 {
		return verify.Options{}, errNeedsBundle
	}
	return f.trustFlags.options()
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
	trust, err := flags.options()
	if err != nil {
		return nil, err
	}
	return a.openTrusted(ctx, flags.bundle, trust)
}

// openTrusted is openSource for a command that has read the flags' files, as a pipe allows only once.
func (a *app) openTrusted(ctx context.Context, bundle bundleFlag, trust verify.Options) (source, error) {
	if bundle == "" {
		dir, err := a.home()
		if err != nil {
			return nil, err
		}
		log, err := query.OpenHome(dir)
		if err != nil {
			return nil, err
		}
		if trust.Key != "" && trust.Key != log.Key() {
			return nil, fmt.Errorf("this is the log %s, and not the one of --key; see 'fwlog verify --key'", log.Head().Origin)
		}
		return log, nil
	}
	log, err := a.checkBundle(ctx, string(bundle), trust)
	if err != nil {
		return nil, err
	}
	if log.Fault != nil {
		log.Close()
		return nil, fmt.Errorf("%s fails its check: %w; 'fwlog ui --bundle' shows what is intact", bundle, log.Fault)
	}
	if trust.Key == "" && len(trust.Anchors) == 0 {
		a.notef("the bundle is intact, but without --key it could be anyone's")
	}
	for _, caveat := range log.Caveats() {
		a.notef("%s", caveat)
	}
	return log, nil
}

func (a *app) checkBundle(ctx context.Context, path string, trust verify.Options) (*query.Bundle, error) {
	in, err := a.openInput(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	progress := term.NewProgress(a.stderr, "verifying")
	defer progress.Clear()
	trust.Progress = func(size uint64) { progress.Update(size, 0) }
	log, err := query.OpenBundle(ctx, in, trust)
	if _, bad := errors.AsType[*verify.Fault](err); bad {
		return nil, fmt.Errorf("%s fails its check: %w", path, err)
	}
	if err != nil {
		return nil, store.ReadError(err)
	}
	for _, w := range trust.Witnesses {
		if !slices.ContainsFunc(log.Cosignatures(), func(c verify.Cosignature) bool { return c.By(w) }) {
			log.Close()
			return nil, fmt.Errorf("%s holds no cosignature under the key given for %s", path, w.Name())
		}
	}
	return log, nil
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

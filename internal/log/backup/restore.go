package backup

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/internal/log/carry"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A Backup is a file that has been read through and found whole.
type Backup struct {
	Log verify.BundleReport

	file    *os.File
	archive *zip.Reader
	// names are those of the files besides the log.
	names []string
}

// Open checks all of a backup. key, unless empty, is the verifier key that its log
// must have.
func Open(ctx context.Context, name, key string) (*Backup, error) {
	file, info, err := regular.Open(name)
	if err != nil {
		return nil, store.Unreadable(fmt.Errorf("read the backup: %w", err))
	}
	b := &Backup{file: file}
	if err := b.check(ctx, info.Size(), key); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s is not a whole backup as 'fwlog log backup' writes it: %w; nothing was changed", name, err)
	}
	return b, nil
}

// Close closes the file.
func (b *Backup) Close() error { return b.file.Close() }

func (b *Backup) check(ctx context.Context, size int64, key string) (err error) {
	if b.archive, err = zip.NewReader(b.file, size); err != nil {
		return err
	}
	log, err := b.archive.Open(logName)
	if err != nil {
		return err
	}
	defer log.Close()
	for _, file := range b.archive.File {
		if file.Name == logName || slices.Contains(ledger.PrunedFiles(), file.Name) || file.Mode().IsDir() {
			continue
		}
		if !belongs(file.Name) {
			return fmt.Errorf("it holds %q", file.Name)
		}
		if _, err := readFile(b.archive, file.Name); err != nil {
			return fmt.Errorf("%q: %w", file.Name, err)
		}
		b.names = append(b.names, file.Name)
	}
	if b.Log, err = verify.Bundle(ctx, log, verify.Options{Key: key}); err != nil {
		return err
	}
	cut, _, err := ledger.ReadCut(b.archive)
	if err != nil {
		return err
	}
	// A bundle is held to the details that its selection promises.
	if b.Log.Copy || b.Log.Selection != (events.Selection{From: cut.Before}) {
		return errors.New("its log is not a home's export of all events, with their details")
	}
	return nil
}

// CheckHome refuses a home that needs no restoring, or that is another log's. A
// backup is no way to turn a sound log back.
func (b *Backup) CheckHome(ctx context.Context, dir home.Dir) error {
	aside := fmt.Sprintf("run 'fwlog daemon stop' and '%s' first, or name a new folder with --home", term.Command("mv", string(dir), string(dir)+".old"))
	opts, err := store.LedgerOptions(dir)
	if err != nil {
		return err
	}
	err = ledger.Check(ctx, string(dir), opts)
	if err == nil {
		return fmt.Errorf("the log in %s is intact, and a backup never replaces one that is; to restore anyway, %s", dir, aside)
	}
	if _, damaged := errors.AsType[*ledger.DamageError](err); !damaged && !errors.Is(err, ledger.ErrNoLog) {
		return err
	}
	// Under another digest key, no fingerprint of a secret would match.
	for _, name := range []string{"keys/digest.key", "keys/log.key"} {
		ours, ourErr := os.ReadFile(dir.Path(name))
		theirs, theirErr := readFile(b.archive, name)
		if ourErr == nil && theirErr == nil && !bytes.Equal(ours, theirs) {
			return fmt.Errorf("%s is not the key in the backup; if that file is spoilt, delete it, and if the home is another log's, %s", dir.Path(name), aside)
		}
	}
	return nil
}

// Restore gives a home that has passed [Backup.CheckHome] the files that it lacks,
// and then rebuilds its log as [carry.Restore] does. After a failure it can be run
// again. No daemon may be running.
func (b *Backup) Restore(ctx context.Context, dir home.Dir) (ledger.Recovery, error) {
	for _, name := range slices.DeleteFunc(slices.Clone(b.names), func(name string) bool { return has(dir, name) }) {
		data, err := readFile(b.archive, name)
		if err == nil {
			err = durable.MkdirAll(filepath.Dir(dir.Path(name)), 0o700)
		}
		if err == nil {
			err = durable.WriteFile(dir.Path(name), data, 0o600)
		}
		if err != nil {
			return ledger.Recovery{}, fmt.Errorf("restore %s: %w", name, err)
		}
	}
	// If only a key was lost, the home's own log is whole again, and the newer one.
	if opts, err := store.LedgerOptions(dir); err == nil && ledger.Check(ctx, string(dir), opts) == nil {
		state, err := store.State(ctx, dir)
		if err != nil {
			return ledger.Recovery{}, err
		}
		return ledger.Recovery{Key: state.Key(), Intact: state.Size}, nil
	}
	if b.Log.Selection.From > 0 {
		return carry.RestorePruned(ctx, dir, b.archive, b.commits, b.Log.Key)
	}
	return carry.Restore(ctx, dir, b.commits, b.Log.Key)
}

// alternatives are sets of files of which a home needs one. Beside the home's own,
// the backup's would point to where the log key no longer is, or bring back a
// passphrase that was changed.
var alternatives = [][]string{{"keychain", "keys/log.key"}, {"keys/approver-*.json"}}

// has reports whether the home has a file of the backup, or one in its stead.
func has(dir home.Dir, name string) bool {
	exists := func(pattern string) bool {
		found, _ := fs.Glob(os.DirFS(string(dir)), pattern) // the patterns are ours, and valid
		return len(found) > 0
	}
	for _, patterns := range alternatives {
		if slices.ContainsFunc(patterns, func(pattern string) bool { is, _ := path.Match(pattern, name); return is }) {
			return slices.ContainsFunc(patterns, exists)
		}
	}
	_, err := os.Lstat(dir.Path(name))
	return err == nil
}

// commits yields those of the backup's log from its cut on, which [ledger.Restore] checks anew.
func (b *Backup) commits(yield func(events.Commit, error) bool) {
	log, err := b.archive.Open(logName)
	if err != nil {
		yield(events.Commit{}, err)
		return
	}
	defer log.Close()
	var records []events.Record
	for lines := bundle.NewReader(log); ; {
		switch line, err := lines.Read(); {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			yield(events.Commit{}, err)
			return
		case line.Event != nil:
			records = append(records, *line.Event)
		case line.Head != "":
			head, _ := signer.ParseHead([]byte(line.Head)) // the bundle has passed
			if head.Size > b.Log.Selection.From && !yield(events.Commit{Records: records, Head: []byte(line.Head)}, nil) {
				return
			}
			records = nil
		}
	}
}

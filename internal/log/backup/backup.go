// Package backup writes a home to one zip file while agents work, and puts it back.
//
// The log goes in as a bundle, which ends at one signed head however long the
// writing takes. Its seal key stays out: with an old one, a thief could rewrite all
// that was sealed since, and a restored home could sign a second history.
package backup

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

const (
	logName = "log.jsonl"
	// maxFile bounds each of the other files. The largest are a store's blocks, of 8 MB.
	maxFile = 256 << 20
)

// parts are the names in a home that a backup holds, besides the log. docs/backups.md
// says why the rest is left out.
var parts = []string{"keys", "keychain", "policy.toml", "carry.json", "vault", "remotes", "witnesses", "packages", "evidence"}

// belongs reports whether a backup holds the file with this path in the home.
func belongs(name string) bool {
	part, _, _ := strings.Cut(name, "/")
	temporary := strings.Contains(name, "/.")
	sealKey := strings.Contains(name, "keys/seal-") // the home's, or an earlier log's among the evidence
	return fs.ValidPath(name) && slices.Contains(parts, part) && !temporary && !sealKey
}

// Write writes a backup of the home to w. It takes no lock and changes nothing. As
// with [ledger.Export], a damaged log is an error.
func Write(ctx context.Context, w io.Writer, dir home.Dir, opts ledger.ExportOptions) (verify.Report, error) {
	keys, err := store.LedgerOptions(dir)
	if err != nil {
		return verify.Report{}, store.Unreadable(err)
	}
	archive := writer{zip.NewWriter(w), os.DirFS(string(dir)), make(map[string]bool)}
	// An approver's key is saved before the log names it, and removed once the log
	// names the next. So the keys are read both before the log and after it.
	if err := archive.addPart(ctx, "keys"); err != nil {
		return verify.Report{}, err
	}
	if opts.Selection.From, err = archive.addPruned(); err != nil {
		return verify.Report{}, err
	}
	log, err := archive.create(logName)
	if err != nil {
		return verify.Report{}, err
	}
	report, err := ledger.Export(ctx, log, string(dir), keys, opts)
	if errors.Is(err, ledger.ErrNoLog) {
		err = store.NoLog(dir)
	}
	if err != nil {
		return report, err
	}
	if report.Pruned != opts.Selection.From {
		return report, errPrunedMeanwhile
	}
	for _, part := range parts {
		if err := archive.addPart(ctx, part); err != nil {
			return report, err
		}
	}
	return report, archive.Close()
}

type writer struct {
	*zip.Writer
	home  fs.FS
	added map[string]bool
}

func (w writer) create(name string) (io.Writer, error) {
	w.added[name] = true
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
	header.SetMode(0o600)
	return w.CreateHeader(header)
}

// addPart adds the files of a part that are not yet in. fwlog replaces each in one
// step, so it is read whole, or is gone and no longer needed.
func (w writer) addPart(ctx context.Context, part string) error {
	return fs.WalkDir(w.home, part, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && belongs(name) && !w.added[name] {
			err = w.addFile(name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("back up %s: %w", name, err)
		}
		return ctx.Err()
	})
}

var errPrunedMeanwhile = errors.New("the log was pruned while it was backed up; try again")

// addPruned adds what stands in for pruned events, and returns the first event after
// those. The files grow with the log, and so have no limit.
func (w writer) addPruned() (first uint64, err error) {
	cut, _, err := ledger.ReadCut(w.home)
	if err != nil || cut.Before == 0 {
		return 0, nil //nolint:nilerr // the export says what is wrong
	}
	for _, name := range ledger.PrunedFiles() {
		from, err := w.home.Open(name)
		if err != nil {
			return 0, err
		}
		to, err := w.create(name)
		if err == nil {
			_, err = io.Copy(to, from)
		}
		if err := errors.Join(err, from.Close()); err != nil {
			return 0, fmt.Errorf("back up %s: %w", name, err)
		}
	}
	return cut.Before, nil
}

func (w writer) addFile(name string) error {
	data, err := readFile(w.home, name)
	if err != nil {
		return err
	}
	file, err := w.create(name)
	if err == nil {
		_, err = file.Write(data)
	}
	return err
}

// readFile reads from a home or from a backup, under the same limit.
func readFile(from fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(from, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() < 0 || info.Size() > maxFile {
		return nil, fmt.Errorf("it is not a plain file of up to %d MiB, so it does not belong there", maxFile>>20)
	}
	return fs.ReadFile(from, name)
}

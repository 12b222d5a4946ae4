package retention

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/ledger"
)

// Secure makes sure of a copy, with details, of the events that a cut takes out. That
// is the file archive, which it writes unless it is there, or for "" a remote.
func (h Home) Secure(ctx context.Context, before uint64, archive string) (p events.Prune, err error) {
	p.From = h.Log.Pruned()
	if archive == "" {
		p.Remote, err = h.findRemote(ctx, before)
		return p, err
	}
	if p.Archive, err = filepath.Abs(archive); err != nil {
		return p, err
	}
	if err := h.writeArchive(ctx, p.Archive, before); err != nil {
		return p, err
	}
	read := archiveReader{log: h.Log, next: p.From, end: before}
	if err := read.file(ctx, p.Archive); err != nil {
		return p, fmt.Errorf("%w; name a new file for the archive", err)
	}
	if read.next < before {
		return p, fmt.Errorf("%s exists, and lacks event %d or its detail; name a new file for the archive", p.Archive, read.next)
	}
	return p, durable.SyncFile(p.Archive)
}

func (h Home) writeArchive(ctx context.Context, path string, before uint64) error {
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("the folder for the archive, %s, cannot be used: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	if inHome, err := filepath.EvalSymlinks(string(h.Dir)); err != nil || strings.HasPrefix(folder+"/", inHome+"/") {
		return errors.Join(err, fmt.Errorf("an archive in %s would free nothing, and be lost with the home; name a file elsewhere", h.Dir))
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err // an earlier try may have written it
	}
	keys, err := store.LedgerOptions(h.Dir)
	if err != nil {
		return err
	}
	opts := ledger.ExportOptions{
		Key: h.Log.Key(), Selection: events.Selection{From: h.Log.Pruned(), Before: before},
		Cosignatures: witness.Cosignatures(witness.HomeRecords(h.Dir)),
	}
	return durable.Create(path, false, bundle.CompressedFor(path, func(w io.Writer) error {
		_, err := ledger.Export(ctx, w, string(h.Dir), keys, opts)
		return err
	}))
}

// findRemote returns the name of a remote whose copy it has read and found whole.
func (h Home) findRemote(ctx context.Context, before uint64) (string, error) {
	var failures []error
	for _, r := range h.remotes() {
		err := h.checkRemote(ctx, r.RemoteAdd, before)
		if err == nil {
			return r.Name, nil
		}
		failures = append(failures, fmt.Errorf("the remote %s will not do: %w", r.Name, err))
	}
	return "", errors.Join(append(failures, errors.New("events are pruned only behind a copy with their details: name an archive, or add a remote"))...)
}

func (h Home) checkRemote(ctx context.Context, r events.RemoteAdd, before uint64) error {
	if r.WithholdDetails {
		return errors.New("details are withheld from it")
	}
	access, err := remote.LoadAccess(h.Dir, r)
	if err != nil {
		return err
	}
	conn, err := remote.Dial(ctx, access)
	if err != nil {
		return err
	}
	defer conn.Close()
	switch found, err := conn.Compare(ctx, h.Log, h.State.Keys, ""); {
	case err != nil:
		return err
	case found.Problem != "":
		return errors.New(found.Problem)
	case found.Detailed < before:
		return fmt.Errorf("it lacks event %d or its detail", found.Detailed)
	}
	return nil
}

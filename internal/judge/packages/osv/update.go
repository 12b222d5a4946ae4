package osv

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// An Update replaces the index of a home.
type Update struct {
	Store *packages.Store
	// From is a file, a folder or an address.
	From string
	// Progress is told in a few words how far the update has got.
	Progress func(string)
	// Record puts the new index in force.
	Record func(*events.PackageIndex) error
}

// Run builds the index and records it. Until that has succeeded, the one before
// stays whole and in force.
func (u *Update) Run(ctx context.Context) (*events.PackageIndex, error) {
	unlock, err := lock(u.Store)
	if err != nil {
		return nil, err
	}
	defer unlock()
	index, file, err := u.build(ctx)
	if err != nil {
		return nil, err
	}
	if err := durable.WriteFile(u.Store.Path(index.Digest), file, 0o600); err != nil {
		return nil, err
	}
	// The file stays after an error, which may only have lost the daemon's answer.
	if err := u.Record(index); err != nil {
		return nil, err
	}
	sweep(u.Store, index.Digest)
	return index, nil
}

// Remove has record put no index in force, and then deletes the files.
func Remove(store *packages.Store, record func(*events.PackageIndex) error) error {
	unlock, err := lock(store)
	if err != nil {
		return err
	}
	defer unlock()
	if err := record(&events.PackageIndex{}); err != nil {
		return err
	}
	sweep(store, events.Hash{})
	return nil
}

func (u *Update) build(ctx context.Context) (index *events.PackageIndex, file []byte, err error) {
	c := &collection{revisions: map[string]revision{}, progress: func(read int) error {
		if read%256 == 0 {
			u.Progress(term.Number(read) + " advisories read")
		}
		return context.Cause(ctx)
	}}
	index = &events.PackageIndex{}
	if strings.Contains(u.From, "://") {
		address, invalid := url.Parse(strings.TrimSpace(u.From))
		if invalid != nil {
			return nil, nil, fmt.Errorf("the address is not valid: %w", errors.Unwrap(invalid))
		}
		index.Source, err = public(address), u.readURL(ctx, c, address)
	} else if index.Source, err = filepath.Abs(u.From); err == nil {
		err = c.readPath(index.Source)
	}
	if err != nil {
		return nil, nil, err
	}
	listings, counts := c.listings()
	if len(listings) == 0 {
		return nil, nil, fmt.Errorf("%s lists no malicious package (advisories read: %s)", index.Source, term.Number(len(c.revisions)))
	}
	index.Packages, index.Newest = counts, c.newest.UTC()
	file, index.Digest, err = packages.Encode(listings)
	return index, file, err
}

// lock keeps one update from sweeping away the index of another.
func lock(store *packages.Store) (unlock func(), err error) {
	if err := durable.MkdirAll(store.Dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(store.Dir)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = errors.New("another update of the index is under way")
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return func() { dir.Close() }, nil
}

// sweep deletes every index but one. What it leaves only takes up room until the next time.
func sweep(store *packages.Store, keep events.Hash) {
	durable.Sweep(store.Dir)
	entries, _ := os.ReadDir(store.Dir)
	for _, entry := range entries {
		if file := filepath.Join(store.Dir, entry.Name()); filepath.Ext(file) == packages.Extension && file != store.Path(keep) {
			_ = os.Remove(file)
		}
	}
}

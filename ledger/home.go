package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/verify"
)

var (
	// ErrNoLog reports a folder with no trace of a log. One with some of a log's
	// files is damaged instead.
	ErrNoLog = errors.New("no log")
	// ErrLocked reports a log that another [Ledger] has open.
	ErrLocked = errors.New("the log is in use by another process")
	// ErrUnwritable reports that nothing can be written now: the disk is full,
	// read-only or failing. [Ledger.Reopen] tells when that has passed.
	ErrUnwritable = errors.New("the log cannot be written")
	// ErrDisturbed reports that the files of an open log are not as it left them.
	// It comes with [ErrUnwritable], and [Ledger.Reopen] tells whether harm was done.
	ErrDisturbed = errors.New("another program changed its files")
	// ErrClosed reports the use of a closed [Ledger].
	ErrClosed = errors.New("the log is closed")
)

// A DamageError reports a log that cannot be trusted or carried on. [Recover]
// and [Restore] are the ways out.
type DamageError struct {
	Fault *verify.Fault
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the log is damaged: %v; 'fwlog log recover' keeps the files as evidence and carries on (with a remote copy or a backup, first try 'fwlog remote restore' or 'fwlog log restore')", e.Fault)
}

func (e *DamageError) Unwrap() error { return e.Fault }

// asDamage turns a fault into a [DamageError], and leaves other errors alone.
func asDamage(err error) error {
	if fault, ok := errors.AsType[*verify.Fault](err); ok {
		return &DamageError{fault}
	}
	return err
}

func unwritable(err error) error {
	if err == nil || errors.Is(err, ErrUnwritable) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnwritable, err)
}

// The names in a home that belong to this package.
const (
	storeDir       = "ledger"
	headFile       = "head"
	lastHeadFile   = "last-head"
	keysDir        = "keys"
	cacheDir       = "cache"
	tilesFile      = "tiles"   // in cacheDir
	checkpointFile = "checked" // in cacheDir
	tornDir        = "torn"
	evidenceDir    = "evidence"
	nextDir        = "next"

	dirMode  = 0o700
	fileMode = 0o600
)

// A home is the folder that holds a log.
type home string

func (h home) path(elem ...string) string {
	return filepath.Join(append([]string{string(h)}, elem...)...)
}

func (h home) store() embeddednats.Store { return embeddednats.Store(h.path(storeDir)) }

func (h home) errNoLog() error { return fmt.Errorf("%w in %s", ErrNoLog, h) }

// has reports whether a name is taken. One that cannot be looked at may be.
func (h home) has(elem ...string) bool {
	_, err := os.Lstat(h.path(elem...))
	return !errors.Is(err, fs.ErrNotExist)
}

// hasLog reports whether any of a log's own files is there.
func (h home) hasLog() (bool, error) {
	blocks, blocksErr := h.store().Blocks()
	seals, sealsErr := h.keys().List(sealKeyPrefix)
	return len(blocks) > 0 || len(seals) > 0 || h.has(headFile), errors.Join(blocksErr, sealsErr)
}

// lock takes the writer's lock. It is on the folder itself, so that there is no
// lock file to delete. Closing the result releases it.
func (h home) lock() (*os.File, error) {
	dir, err := os.Open(string(h))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, h.errNoLog()
	}
	if err != nil {
		return nil, err
	}
	for {
		switch err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case err == nil:
			return dir, nil
		case errors.Is(err, unix.EWOULDBLOCK):
			dir.Close()
			return nil, ErrLocked
		case !errors.Is(err, unix.EINTR):
			dir.Close()
			return nil, fmt.Errorf("lock %s: %w", h, err)
		}
	}
}

// unlock gives up a home's lock. Nothing was written through it, so no error matters.
func unlock(dir *os.File) { _ = durable.Unlock(dir) }

// spareRoom is what the server's own small files and a seal key need.
const spareRoom = 64 << 10

// checkRoom finds a full disk before a write does, because a failed write costs
// a restart of the server.
func (h home) checkRoom(size int) error {
	room, err := durable.Room(string(h))
	if err == nil && room < uint64(size+spareRoom) {
		err = &fs.PathError{Op: "write to", Path: string(h), Err: unix.ENOSPC}
	}
	return unwritable(err)
}

// sweep removes what killed writers left half made. The caller holds the lock.
func (h home) sweep() {
	durable.Sweep(string(h), h.path(keysDir), h.path(cacheDir), h.path(tornDir), h.path(prunedDir))
	os.RemoveAll(h.path(draftDir))
}

// A stamp changes whenever its file is written, replaced or removed.
type stamp struct {
	Inode    uint64
	Size     int64
	Modified int64
	Changed  int64
}

// stampOf returns the zero stamp for a file that cannot be seen.
func stampOf(path string) stamp {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return stamp{}
	}
	return stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()}
}

func (h home) blockStamps(last uint32) []stamp {
	stamps, store := make([]stamp, last), h.store()
	for i := range stamps {
		stamps[i] = stampOf(store.BlockPath(uint32(i + 1)))
	}
	return stamps
}

// presentBlockStamps returns those of the blocks that exist, in order.
func (h home) presentBlockStamps() (stamps []stamp) {
	blocks, _ := h.store().Blocks() // whoever reads them meets the error
	for _, block := range blocks {
		stamps = append(stamps, stampOf(h.store().BlockPath(block)))
	}
	return stamps
}

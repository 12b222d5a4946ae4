// Package saved keeps copies of files that a call was about to destroy.
//
// Each piece of content is one file in the home's folder "saved", named by its
// keyed digest and sealed with XChaCha20-Poly1305. A [List] says which files one
// call put at stake, and is stored as any other content. The log holds only the
// list's digest.
package saved

import (
	"bytes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/chacha20poly1305"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/signer"
)

// MaxFile is the largest file that is saved.
const MaxFile = 64 << 20

// reserve is the space that saving leaves to the log.
const reserve = 32 << 20

// The reasons why content is not to be had, or cannot be put in.
var (
	ErrGone    = errors.New("its copy is no longer kept")
	ErrDamaged = errors.New("its copy is damaged")
	ErrFull    = errors.New("the disk is full")
)

// A Store is a home's saved content. Many goroutines and processes may use one.
type Store struct {
	dir  string
	key  signer.DigestKey
	aead cipher.AEAD
	// grown counts the bytes that were added since the last sweep.
	grown atomic.Int64
}

// Open returns the store of a home. It touches no file.
func Open(dir home.Dir, key signer.DigestKey) *Store {
	sealing := key.Derive("saved content")
	aead, _ := chacha20poly1305.NewX(sealing[:]) // the key has the right size
	return &Store{dir: folder(dir), key: key, aead: aead}
}

func folder(dir home.Dir) string { return dir.Path("saved") }

func (s *Store) path(name events.Digest) string { return filepath.Join(s.dir, name.String()) }

// Digest returns the name that content is stored under.
func (s *Store) Digest(content []byte) events.Digest {
	hash := sha256.Sum256(content)
	return s.key.Sum("saved", hash[:])
}

// nonce depends on the content alone. So one content has one sealed form, and two
// writers of it cannot spoil each other's file.
func nonce(name events.Digest) []byte {
	return append(name[:], make([]byte, chacha20poly1305.NonceSizeX-len(name))...)
}

// Get returns the content of that name.
func (s *Store) Get(name events.Digest) ([]byte, error) {
	sealed, err := os.ReadFile(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrGone
	} else if err != nil {
		return nil, err
	}
	content, err := s.aead.Open(sealed[:0], nonce(name), sealed, nil)
	if err != nil {
		return nil, ErrDamaged
	}
	return content, nil
}

// A Batch is content on its way to the disk. It is for one goroutine.
type Batch struct {
	store   *Store
	writers errgroup.Group
	put     map[events.Digest]bool
	// room is what the disk can still take, and is found out on first use.
	room int64
}

// Begin returns an empty batch.
func (s *Store) Begin() *Batch {
	const writers = 8 // so that their syncs share commits of the file system's journal
	b := &Batch{store: s}
	b.writers.SetLimit(writers)
	return b
}

// Put starts to store content, which must not change afterwards, and returns its name.
func (b *Batch) Put(content []byte) (events.Digest, error) {
	if b.put == nil {
		unmade := durable.MkdirAll(b.store.dir, 0o700)
		room, err := durable.Room(b.store.dir)
		if err := errors.Join(unmade, err); errors.Is(err, unix.ENOSPC) {
			return events.Digest{}, ErrFull
		} else if err != nil {
			return events.Digest{}, err
		}
		b.put, b.room = map[events.Digest]bool{}, int64(min(room, math.MaxInt64))-reserve
	}
	name := b.store.Digest(content)
	if b.put[name] {
		return name, nil
	}
	size := OnDisk(int64(len(content)))
	if size > b.room {
		return events.Digest{}, ErrFull
	}
	b.put[name], b.room = true, b.room-size
	b.writers.Go(func() error { return b.store.write(name, content) })
	return name, nil
}

// Wait returns once all that was put is durable.
func (b *Batch) Wait() error {
	if err := b.writers.Wait(); err != nil || len(b.put) == 0 {
		return err
	}
	return durable.SyncDir(b.store.dir)
}

// write needs no temporary file: what a crash leaves half written was never
// acknowledged, and is found to differ and written again.
func (s *Store) write(name events.Digest, content []byte) (err error) {
	path, sealed := s.path(name), s.aead.Seal(nil, nonce(name), content, nil)
	// A plain descriptor spares each edit the poller's system calls.
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	f := os.NewFile(uintptr(fd), path)
	defer func() { err = errors.Join(err, f.Close()) }()
	stored := make([]byte, len(sealed)+1)
	n, _ := f.ReadAt(stored, 0)
	if bytes.Equal(stored[:n], sealed) {
		err = os.Chtimes(path, time.Time{}, time.Now()) // its days begin again
	} else if _, err = f.WriteAt(sealed, 0); err == nil && n > len(sealed) {
		err = f.Truncate(int64(len(sealed)))
	}
	if n == 0 {
		s.grown.Add(OnDisk(int64(len(content))))
	}
	if err == nil {
		// On macOS this does not flush the drive. Wait does, once for all files.
		err = unix.Fsync(fd)
	}
	if err != nil {
		return fmt.Errorf("save a copy: %w", err)
	}
	return nil
}

// Note remembers content under a subject, unless something is noted there
// already. A note expires as content does, and may be lost in a crash.
func (s *Store) Note(subject string, content events.Digest) {
	_ = os.Symlink(content.String(), s.notePath(subject))
}

// Noted returns the content that was noted under a subject.
func (s *Store) Noted(subject string) ([]byte, bool) {
	var name events.Digest
	if link, err := os.Readlink(s.notePath(subject)); err != nil || name.UnmarshalText([]byte(link)) != nil {
		return nil, false
	}
	content, err := s.Get(name)
	return content, err == nil
}

func (s *Store) notePath(subject string) string {
	return s.path(s.key.Sum("saved note", []byte(subject)))
}

package queue

import (
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/signer"
)

// A Store keeps the previews of pending holds outside the log, which is forever.
// Each is encrypted and tied to its action, so none can be shown for another.
type Store struct {
	dir  string
	aead cipher.AEAD
}

// NewStore returns the store of a home.
func NewStore(dir home.Dir, key signer.DigestKey) *Store {
	derived := key.Derive("hold preview")
	aead, _ := chacha20poly1305.NewX(derived[:]) // only a key of another size fails
	return &Store{dir.Path("holds"), aead}
}

// Definitions keeps what is pinned of MCP servers, in the way of previews, so that a
// change can be shown as a diff.
type Definitions struct{ store *Store }

// NewDefinitions returns those of a home.
func NewDefinitions(dir home.Dir, key signer.DigestKey) Definitions {
	store := NewStore(dir, key)
	store.dir = dir.Path("pins")
	return Definitions{store}
}

// Save keeps the text of a definition, unless it has it.
func (d Definitions) Save(digest events.Digest, text string) error {
	if d.Load(digest) == text {
		return nil
	}
	return d.store.Save("", digest, Preview{Text: text})
}

// Load returns "" for a text that is missing or damaged. The person then reads the
// new definition whole.
func (d Definitions) Load(digest events.Digest) string {
	preview, _ := d.store.Load("", digest)
	return preview.Text
}

// Save keeps the preview of a session's action.
func (s *Store) Save(session string, action events.Digest, preview Preview) error {
	if err := durable.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	// A preview can have 32 MiB, of which json.Marshal would make three copies. So it
	// is encoded once, behind its nonce, and encrypted in place. Quoting mends bad UTF-8.
	size, length := s.aead.NonceSize(), len(preview.Text)+len(preview.Diff)
	file := make([]byte, size, size+length+length/4)
	file, _ = jsontext.AppendQuote(append(file, `{"text":`...), preview.Text)
	file, _ = jsontext.AppendQuote(append(file, `,"diff":`...), preview.Diff)
	file = append(file, '}')
	nonce, plain := file[:size], file[size:]
	rand.Read(nonce)
	return durable.WriteFile(s.path(session, action), s.aead.Seal(nonce, nonce, plain, action[:]), 0o600)
}

// Load returns what [Store.Save] kept, or the zero preview if it kept nothing.
func (s *Store) Load(session string, action events.Digest) (Preview, error) {
	path := s.path(session, action)
	sealed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Preview{}, nil
	} else if err != nil {
		return Preview{}, err
	}
	changed := fmt.Errorf("%s is not the preview that was saved for this action; it is saved again when the agent retries", path)
	size := s.aead.NonceSize()
	if len(sealed) < size {
		return Preview{}, changed
	}
	plain, err := s.aead.Open(nil, sealed[:size], sealed[size:], action[:])
	if err != nil {
		return Preview{}, changed
	}
	var preview Preview
	err = json.Unmarshal(plain, &preview)
	return preview, err
}

// Remove deletes the preview of a session's action, if there is one.
func (s *Store) Remove(session string, action events.Digest) error {
	durable.Sweep(s.dir)
	if err := os.Remove(s.path(session, action)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return durable.SyncDir(s.dir)
}

// Sweep removes the previews of the holds that no longer wait. It must
// not run beside a Save.
func (s *Store) Sweep(pending func(id string) bool) error {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !pending(entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, entry.Name())))
		}
	}
	return err
}

func (s *Store) path(session string, action events.Digest) string {
	return filepath.Join(s.dir, events.HoldID(session, action))
}

package vault

import (
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
)

// MaxValue is the length of the longest value, in bytes.
const MaxValue = 64 << 10

const (
	storeVersion = 1
	storeFile    = "vault.json"
	// keyCheck is the name that an empty value is sealed under, to tell a wrong
	// key from a damaged value. It is no reference.
	keyCheck = "key check"
)

// The errors that callers may want to tell apart.
var (
	ErrNoVault  = errors.New("there is no vault")
	ErrExists   = errors.New("there is already a vault")
	ErrWrongKey = errors.New("that key does not open the vault")
	ErrNotFound = errors.New("no such secret")
)

// A Key encrypts the values of one [Store].
type Key [32]byte

// NewKey returns a random key.
func NewKey() Key {
	var key Key
	rand.Read(key[:])
	return key
}

// A Custody says where a store's key is kept, for whoever has to fetch it. At
// most one field is set.
type Custody struct {
	// Keychain is the scope of an item in the system's keychain.
	Keychain string `json:"keychain,omitzero"`
	// Approver is set when the approver's key file holds the key.
	Approver bool `json:"approver,omitzero"`
	// Box holds the key under a passphrase of its own.
	Box *signer.Box `json:"box,omitzero"`
}

// An Item is what can be told of a value without the key.
type Item struct {
	Ref     Ref
	Updated time.Time
}

// A Store is the folder of a vault. Each change replaces one file in one step,
// so a crash leaves the old values or the new. Processes may share a Store.
type Store string

type contents struct {
	Version int            `json:"version"`
	Custody Custody        `json:"custody"`
	Check   []byte         `json:"check"`
	Values  map[Ref]sealed `json:"values"`
}

type sealed struct {
	Updated    time.Time `json:"updated"`
	Ciphertext []byte    `json:"ciphertext"`
}

// Create makes an empty vault, or returns [ErrExists].
func (s Store) Create(key Key, custody Custody) error {
	if err := durable.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	unlock, err := s.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := s.read(); !errors.Is(err, ErrNoVault) {
		return ErrExists
	}
	return s.write(contents{Version: storeVersion, Custody: custody, Check: key.seal(keyCheck, nil)})
}

// Custody says where the vault's key is kept.
func (s Store) Custody() (Custody, error) {
	c, err := s.read()
	return c.Custody, err
}

// List returns the items, ordered by reference.
func (s Store) List() ([]Item, error) {
	c, err := s.read()
	var items []Item
	for _, ref := range SortedRefs(c.Values) {
		items = append(items, Item{ref, c.Values[ref].Updated})
	}
	return items, err
}

// SortedRefs returns the keys of m in order.
func SortedRefs[V any](m map[Ref]V) []Ref {
	return slices.SortedFunc(maps.Keys(m), func(a, b Ref) int { return strings.Compare(a.String(), b.String()) })
}

// Get returns the values of refs. With none, it only checks key.
func (s Store) Get(key Key, refs ...Ref) (map[Ref][]byte, error) {
	c, err := s.read()
	if err != nil {
		return nil, err
	}
	return c.open(key, refs)
}

func (c *contents) open(key Key, refs []Ref) (map[Ref][]byte, error) {
	_, err := key.open(keyCheck, c.Check)
	if err != nil {
		return nil, ErrWrongKey
	}
	values := make(map[Ref][]byte, len(refs))
	for _, ref := range refs {
		value, found := c.Values[ref]
		if !found {
			return nil, fmt.Errorf("%w: %s", ErrNotFound, ref)
		}
		if values[ref], err = key.open(ref.String(), value.Ciphertext); err != nil {
			return nil, fmt.Errorf("the stored value of %s was changed, or belongs to another name", ref)
		}
	}
	return values, nil
}

// Put adds or replaces values, all of them or none.
func (s Store) Put(key Key, values map[Ref][]byte) error {
	return s.update(func(c *contents) error {
		if _, err := key.open(keyCheck, c.Check); err != nil {
			return ErrWrongKey
		}
		now := time.Now().UTC().Truncate(time.Second)
		for ref, value := range values {
			if parsed, err := ParseRef(ref.String()); err != nil || parsed != ref {
				return errBadRef
			}
			if len(value) > MaxValue {
				return fmt.Errorf("the value of %s is longer than %d KiB", ref, MaxValue>>10)
			}
			c.Values[ref] = sealed{now, key.seal(ref.String(), value)}
		}
		return nil
	})
}

// Rekey puts every value under a new key and custody, in one step. It returns the
// custody that this replaces.
func (s Store) Rekey(old, key Key, custody Custody) (replaced Custody, err error) {
	err = s.update(func(c *contents) error {
		values, err := c.open(old, SortedRefs(c.Values))
		if err != nil {
			return err
		}
		for ref, value := range values {
			c.Values[ref] = sealed{c.Values[ref].Updated, key.seal(ref.String(), value)}
		}
		replaced, c.Custody, c.Check = c.Custody, custody, key.seal(keyCheck, nil)
		return nil
	})
	return replaced, err
}

// Remove deletes values. Those that are not there are no error.
func (s Store) Remove(refs ...Ref) error {
	return s.update(func(c *contents) error {
		for _, ref := range refs {
			delete(c.Values, ref)
		}
		return nil
	})
}

func (s Store) update(change func(*contents) error) error {
	unlock, err := s.lock()
	if err != nil {
		return err
	}
	defer unlock()
	c, err := s.read()
	if err != nil {
		return err
	}
	if err := change(&c); err != nil {
		return err
	}
	return s.write(c)
}

func (s Store) lock() (unlock func(), err error) {
	dir, err := os.Open(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoVault
	}
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		dir.Close()
		return nil, fmt.Errorf("lock %s: %w", s, err)
	}
	return func() { dir.Close() }, nil
}

func (s Store) path() string { return filepath.Join(string(s), storeFile) }

func (s Store) read() (contents, error) {
	data, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return contents{}, ErrNoVault
	}
	if err != nil {
		return contents{}, err
	}
	var c contents
	if err := json.Unmarshal(data, &c); err != nil {
		return contents{}, fmt.Errorf("%s is damaged: %w", s.path(), err)
	}
	if c.Version != storeVersion {
		return contents{}, fmt.Errorf("%s has format version %d, and this fwlog reads version %d", s.path(), c.Version, storeVersion)
	}
	if c.Values == nil {
		c.Values = map[Ref]sealed{}
	}
	return c, nil
}

func (s Store) write(c contents) error {
	data, err := json.Marshal(c, json.Deterministic(true), jsontext.Multiline(true))
	if err != nil {
		return err
	}
	s.sweep()
	return durable.WriteFile(s.path(), append(data, '\n'), 0o600)
}

// sweep deletes the drafts that crashes left, in which a removed value would
// live on. The caller holds the lock.
func (s Store) sweep() {
	entries, _ := os.ReadDir(string(s)) // the write reports a folder that is unusable
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "."+storeFile+".") && strings.HasSuffix(name, ".tmp") {
			os.Remove(filepath.Join(string(s), name))
		}
	}
}

// seal returns a random nonce and then the XChaCha20-Poly1305 ciphertext of
// value, with name as the associated data.
func (k Key) seal(name string, value []byte) []byte {
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	rand.Read(nonce)
	return k.cipher().Seal(nonce, nonce, value, []byte(name))
}

func (k Key) open(name string, sealed []byte) ([]byte, error) {
	if len(sealed) < chacha20poly1305.NonceSizeX {
		return nil, errors.New("ciphertext is cut short")
	}
	return k.cipher().Open(nil, sealed[:chacha20poly1305.NonceSizeX], sealed[chacha20poly1305.NonceSizeX:], []byte(name))
}

func (k Key) cipher() cipher.AEAD {
	aead, err := chacha20poly1305.NewX(k[:])
	if err != nil {
		panic(err) // the key's size is fixed
	}
	return aead
}

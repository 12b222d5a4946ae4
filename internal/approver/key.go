// Package approver is the person's side of a signature: the checks that a person
// is there, the prompts, the files that hold their key, and the signing itself.
package approver

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/signer"
)

// ErrNoKey reports that the home lacks the approver's key file.
var ErrNoKey = errors.New("the approver's key file is missing")

const (
	keyPrefix     = "approver-"
	keySuffix     = ".json"
	retiredSuffix = ".retired"
)

// A Key is the approver's key, unlocked.
type Key struct {
	*signer.Approver
	// Vault wraps the key of a file-backed vault. It outlasts a rotation.
	Vault [32]byte
}

// A KeyFile is an approver's key as stored. Each key has a file of its own,
// written before the log names it, and the log alone says which one counts. So
// no crash can leave the log naming a key that is gone.
type KeyFile struct {
	Public  ed25519.PublicKey `json:"public"`
	Created time.Time         `json:"created"`
	// Replaces is the [ID] of the key that was enrolled when this one was made,
	// and Reset says that its passphrase had been forgotten.
	Replaces string     `json:"replaces,omitzero"`
	Reset    bool       `json:"reset,omitzero"`
	Sealed   signer.Box `json:"sealed"`
}

// ID returns the short name of a public key.
func ID(public ed25519.PublicKey) string {
	sum := sha256.Sum256(public)
	return hex.EncodeToString(sum[:8])
}

// Path returns where the file of a key lies.
func Path(dir home.Dir, public ed25519.PublicKey) string { return pathOf(dir, ID(public)) }

func pathOf(dir home.Dir, id string) string {
	return filepath.Join(dir.Keys(), keyPrefix+id+keySuffix)
}

// NewKeyFile seals key, which is to replace the enrolled key, if there is one.
func NewKeyFile(key *signer.Approver, passphrase string, enrolled ed25519.PublicKey) (*KeyFile, error) {
	sealed, err := key.Seal(passphrase)
	if err != nil {
		return nil, err
	}
	file := &KeyFile{Public: key.Public(), Created: time.Now().UTC(), Sealed: sealed}
	if len(enrolled) > 0 {
		file.Replaces = ID(enrolled)
	}
	return file, nil
}

// Save puts f on disk.
func (f *KeyFile) Save(dir home.Dir) error {
	data, err := json.Marshal(f, jsontext.Multiline(true))
	if err != nil {
		return err
	}
	if err := durable.WriteFile(Path(dir, f.Public), append(data, '\n'), 0o600); err != nil {
		return fmt.Errorf("save the approver's key: %w", err)
	}
	return nil
}

// Load reads the file of the key that the log names.
func Load(dir home.Dir, enrolled ed25519.PublicKey) (*KeyFile, error) {
	const remedy = "restore it from a backup, or run 'fwlog approver reset'"
	path := Path(dir, enrolled)
	file, err := read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w (%s); %s", ErrNoKey, path, remedy)
	case err != nil:
		return nil, fmt.Errorf("cannot use %s: %w; %s", path, err, remedy)
	case !file.Public.Equal(enrolled):
		return nil, fmt.Errorf("%s holds another key than the log names; %s", path, remedy)
	}
	return file, nil
}

// Latest returns the public key in the home's newest key file, if it has one.
func Latest(dir home.Dir) ed25519.PublicKey {
	var latest KeyFile
	entries, _ := os.ReadDir(dir.Keys()) // with no folder there is no key
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), keyPrefix) {
			continue
		}
		if file, err := read(filepath.Join(dir.Keys(), entry.Name())); err == nil && file.Created.After(latest.Created) {
			latest = *file
		}
	}
	return latest.Public
}

func read(path string) (*KeyFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file := new(KeyFile)
	if err := json.Unmarshal(data, file); err != nil {
		return nil, err
	}
	return file, file.Sealed.Check()
}

// Open unlocks the key.
func (f *KeyFile) Open(passphrase string) (*Key, error) {
	key, err := signer.OpenApprover(f.Sealed, passphrase)
	if err != nil {
		return nil, err
	}
	if !key.Public().Equal(f.Public) {
		return nil, errors.New("the key file's sealed key is not the one that it names")
	}
	return &Key{key, key.Secret()}, nil
}

// Tidy clears away the keys that can never count again now that the log names
// f: the one that it replaced, and other attempts to replace that one. A key
// whose passphrase was forgotten is kept aside, since it may yet open a vault.
func (f *KeyFile) Tidy(dir home.Dir) error {
	if f.Replaces == "" {
		return nil
	}
	var errs []error
	for _, other := range stored(dir) {
		path := Path(dir, other.Public)
		switch replaced := ID(other.Public) == f.Replaces; {
		case replaced && f.Reset:
			errs = append(errs, durable.Rename(path, strings.TrimSuffix(path, keySuffix)+retiredSuffix))
		case replaced, other.Replaces == f.Replaces && !other.Public.Equal(f.Public):
			errs = append(errs, os.Remove(path), durable.SyncDir(dir.Keys()))
		}
	}
	return errors.Join(errs...)
}

// stored returns the key files that can be read, the newest first.
func stored(dir home.Dir) []*KeyFile {
	entries, _ := os.ReadDir(dir.Keys())
	var files []*KeyFile
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, keyPrefix) && strings.HasSuffix(name, keySuffix) {
			if file, err := read(filepath.Join(dir.Keys(), name)); err == nil {
				files = append(files, file)
			}
		}
	}
	slices.SortFunc(files, func(a, b *KeyFile) int { return b.Created.Compare(a.Created) })
	return files
}

// VaultKey returns [Key.Vault] for a passphrase that came from no terminal. The
// key that signs stays out of the caller's reach.
func VaultKey(dir home.Dir, passphrase string) ([32]byte, error) {
	var failure error
	// There is more than one only after a change of key that was interrupted.
	for _, file := range stored(dir) {
		key, err := file.Open(passphrase)
		if err == nil {
			return key.Vault, nil
		}
		failure = err
	}
	return [32]byte{}, cmp.Or(failure, ErrNoKey)
}

package ledger

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/signer/keystore"
	"github.com/fwlog/fwlog/verify"
)

const (
	logKeyName    = "log"
	digestKeyName = "digest"
	sealKeyPrefix = "seal-"
	seedSize      = 32
)

// errLostKey reports a key that is certainly gone, not just out of reach.
var errLostKey = errors.New("is missing or was changed")

func (h home) keys() keystore.Dir { return keystore.Dir(h.path(keysDir)) }

// ReadDigestKey returns the key of the digests in the log in dir.
func ReadDigestKey(dir string) (signer.DigestKey, error) {
	h := home(dir)
	seed, err := getSeed(h.keys(), digestKeyName)
	if errors.Is(err, errLostKey) {
		if found, _ := h.hasLog(); !found {
			err = h.errNoLog()
		}
	}
	return seed, err
}

func getSeed(store keystore.Store, name string) ([seedSize]byte, error) {
	seed, err := store.Get(name)
	switch {
	case err == nil && len(seed) == seedSize:
		return [seedSize]byte(seed), nil
	case err == nil, errors.Is(err, keystore.ErrNotFound), errors.Is(err, keystore.ErrMalformed):
		return [seedSize]byte{}, fmt.Errorf("the %s key %w", name, errLostKey)
	case errors.Is(err, keystore.ErrKeychainLocked):
		return [seedSize]byte{}, fmt.Errorf("read the %s key: %w; unlock it, as the log's key is kept there", name, err)
	case errors.Is(err, keystore.ErrNoKeychain):
		return [seedSize]byte{}, fmt.Errorf("read the %s key: %w; to do without one, run 'fwlog key move --keystore file' in a session, and with a build, that can open it", name, err)
	default:
		return [seedSize]byte{}, fmt.Errorf("read the %s key: %w", name, err)
	}
}

func getOrMakeSeed(store keystore.Store, name string) ([seedSize]byte, error) {
	seed, err := getSeed(store, name)
	if errors.Is(err, errLostKey) {
		rand.Read(seed[:])
		err = unwritable(store.Put(name, seed[:]))
	}
	return seed, err
}

// A seal key's file is named after its public half, so that the next key can be
// on disk before the seal that announces it, and the log says which one counts.
func sealKeyName(public ed25519.PublicKey) string {
	sum := sha256.Sum256(public)
	return fmt.Sprintf("%s%x", sealKeyPrefix, sum[:8])
}

func (h home) putSealKey(key signer.SealKey) error {
	return unwritable(h.keys().Put(sealKeyName(key.Public()), ed25519.PrivateKey(key).Seed()))
}

// sealKey returns the private half of public.
func (h home) sealKey(public ed25519.PublicKey) (signer.SealKey, error) {
	seed, err := getSeed(h.keys(), sealKeyName(public))
	if err != nil {
		return nil, err
	}
	key := signer.SealKey(ed25519.NewKeyFromSeed(seed[:]))
	if !key.Public().Equal(public) {
		return nil, fmt.Errorf("the %s key %w", sealKeyName(public), errLostKey)
	}
	return key, nil
}

// eraseSealKeys erases every seal key but keep. A crash can leave the one before
// it, or one that was never announced.
func (h home) eraseSealKeys(keep ed25519.PublicKey) error {
	names, err := h.keys().List(sealKeyPrefix)
	for _, name := range names {
		if name != sealKeyName(keep) {
			err = errors.Join(err, h.keys().Delete(name))
		}
	}
	return unwritable(err)
}

// A keyring is what it takes to carry a log on.
type keyring struct {
	log    *signer.LogKey
	seal   signer.SealKey
	digest signer.DigestKey
}

// loadKeys returns the keys of the log that report describes. A lost key is a
// [verify.Fault].
func (h home) loadKeys(opts Options, report verify.Report) (keyring, error) {
	seed, logErr := getSeed(opts.logKeyStore(h), logKeyName)
	log, err := signer.NewLogKey(report.Origin, ed25519.NewKeyFromSeed(seed[:]))
	if err != nil {
		return keyring{}, err
	}
	if logErr == nil && log.String() != report.Key {
		logErr = fmt.Errorf("the %s key %w", logKeyName, errLostKey)
	}
	seal, sealErr := h.sealKey(report.SealKey)
	digest, digestErr := getSeed(h.keys(), digestKeyName)
	for _, err := range []error{logErr, sealErr, digestErr} {
		if errors.Is(err, errLostKey) {
			return keyring{}, &verify.Fault{Kind: verify.WrongKey, Problem: err.Error(), Intact: report.Size}
		}
		if err != nil {
			return keyring{}, err
		}
	}
	return keyring{log, seal, digest}, nil
}

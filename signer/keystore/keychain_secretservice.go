//go:build !darwin

package keystore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/keybase/dbus"
	"github.com/keybase/go-keychain/secretservice"
)

const (
	keychainTimeout = 3 * time.Second
	busVariable     = "DBUS_SESSION_BUS_ADDRESS"
)

// bus is shared because the library offers no way to close a connection.
var bus struct {
	sync.Mutex
	address string
	service *secretservice.SecretService
}

// unlockedService returns the Secret Service if its default collection can be
// used. A locked one is not asked to unlock: nobody may be there to answer.
func unlockedService() (*secretservice.SecretService, error) {
	bus.Lock()
	defer bus.Unlock()
	address, err := busAddress()
	if err != nil {
		return nil, err
	}
	if bus.service == nil || bus.address != address {
		if bus.service, err = secretservice.NewService(); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoKeychain, err)
		}
		bus.address = address
	}
	locked, err := bus.service.Obj(secretservice.DefaultCollection).GetProperty("org.freedesktop.Secret.Collection.Locked")
	if err != nil {
		if errors.Is(err, dbus.ErrClosed) {
			bus.service = nil
		}
		return nil, fmt.Errorf("%w: the session bus has no Secret Service with a default keyring (%w)", ErrNoKeychain, err)
	}
	if locked.Value() != false {
		return nil, ErrKeychainLocked
	}
	return bus.service, nil
}

// busAddress goes by the environment alone. Left to itself, the library would
// reach for the login session's bus from a scratch environment, or launch one.
func busAddress() (string, error) {
	if address := os.Getenv(busVariable); address != "" && address != "autolaunch:" {
		return address, nil
	}
	socket := filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "bus")
	if _, err := os.Stat(socket); err != nil || !filepath.IsAbs(socket) {
		return "", fmt.Errorf("%w: there is no session bus (%s is not set)", ErrNoKeychain, busVariable)
	}
	address := "unix:path=" + dbus.EscapeBusAddressValue(socket)
	return address, os.Setenv(busVariable, address)
}

func attributes(account string) secretservice.Attributes {
	return secretservice.Attributes{"service": keychainService, "account": account}
}

func findItems(account string) (*secretservice.SecretService, []dbus.ObjectPath, error) {
	service, err := unlockedService()
	if err != nil {
		return nil, nil, err
	}
	items, err := service.SearchCollection(secretservice.DefaultCollection, attributes(account))
	return service, items, err
}

func keychainGet(account string) ([]byte, error) {
	service, items, err := findItems(account)
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("keychain item %s: %w", account, ErrNotFound)
	}
	for range keychainTries {
		session, err := service.OpenSession(secretservice.AuthenticationDHAES)
		if err != nil {
			return nil, err
		}
		stored, err := service.GetSecret(items[0], *session)
		service.CloseSession(session)
		if err != nil {
			return nil, err
		}
		if secret, ok := unwrapItem(stored); ok {
			return secret, nil
		}
	}
	return nil, fmt.Errorf("keychain item %s does not hold a key", account)
}

func keychainPut(account string, secret []byte) error {
	service, err := unlockedService()
	if err != nil {
		return err
	}
	session, err := service.OpenSession(secretservice.AuthenticationDHAES)
	if err != nil {
		return err
	}
	defer service.CloseSession(session)
	encrypted, err := session.NewSecret(wrapItem(secret))
	if err != nil {
		return err
	}
	properties := secretservice.NewSecretProperties(keychainService+" "+account, attributes(account))
	_, err = service.CreateItem(secretservice.DefaultCollection, properties, encrypted, secretservice.ReplaceBehaviorReplace)
	return err
}

func keychainDelete(account string) error {
	service, items, err := findItems(account)
	for _, item := range items {
		err = errors.Join(err, service.DeleteItem(item))
	}
	return err
}

// wrapItem spells secret as text, which is all that some keyrings keep, with a
// checksum. A session that disagrees on its key decrypts to nothing or to noise,
// and reports no error.
func wrapItem(secret []byte) []byte {
	sum := sha256.Sum256(secret)
	return fmt.Appendf(nil, "%x %x", secret, sum[:4])
}

func unwrapItem(stored []byte) (secret []byte, ok bool) {
	_, err := fmt.Sscanf(string(stored), "%x", &secret)
	return secret, err == nil && bytes.Equal(stored, wrapItem(secret))
}

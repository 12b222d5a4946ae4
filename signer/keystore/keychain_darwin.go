//go:build cgo

package keystore

import (
	"errors"
	"fmt"
	"time"

	"github.com/keybase/go-keychain"
)

// Long enough to click Allow when macOS asks whether fwlog may read its item.
const keychainTimeout = 10 * time.Second

func keychainGet(account string) ([]byte, error) {
	secret, err := keychain.GetGenericPassword(keychainService, account, "", "")
	if err != nil {
		return nil, keychainError(err)
	}
	if secret == nil {
		return nil, fmt.Errorf("keychain item %s: %w", account, ErrNotFound)
	}
	return secret, nil
}

func keychainPut(account string, secret []byte) error {
	item := keychain.NewGenericPassword(keychainService, account, keychainService+" "+account, secret, "")
	item.SetSynchronizable(keychain.SynchronizableNo)
	err := keychain.AddItem(item)
	if errors.Is(err, keychain.ErrorDuplicateItem) {
		query, update := keychain.NewItem(), keychain.NewItem()
		query.SetSecClass(keychain.SecClassGenericPassword)
		query.SetService(keychainService)
		query.SetAccount(account)
		update.SetData(secret)
		err = keychain.UpdateItem(query, update)
	}
	return keychainError(err)
}

func keychainDelete(account string) error {
	err := keychain.DeleteGenericPasswordItem(keychainService, account)
	if errors.Is(err, keychain.ErrorItemNotFound) {
		return nil
	}
	return keychainError(err)
}

func keychainError(err error) error {
	switch {
	case errors.Is(err, keychain.ErrorInteractionNotAllowed), errors.Is(err, keychain.ErrorAuthFailed), errors.Is(err, keychain.ErrorUserCanceled):
		return fmt.Errorf("%w: %w", ErrKeychainLocked, err)
	case errors.Is(err, keychain.ErrorNotAvailable), errors.Is(err, keychain.ErrorNoSuchKeychain):
		return fmt.Errorf("%w: %w", ErrNoKeychain, err)
	}
	return err
}

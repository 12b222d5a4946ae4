package keystore

import (
	"bytes"
	"errors"
	"fmt"
	"time"
)

// ErrNoKeychain and ErrKeychainLocked report a keychain that cannot say what it
// holds. Neither means that a secret is missing.
var (
	ErrNoKeychain     = errors.New("no keychain is available")
	ErrKeychainLocked = errors.New("the keychain is locked")
)

// ErrNoCgo is the [ErrNoKeychain] of a build that cannot reach any keychain. Another
// build on the same machine may.
var ErrNoCgo = fmt.Errorf("%w: this fwlog was built without cgo, which the macOS Keychain needs", ErrNoKeychain)

// keychainService is the service that every item belongs to.
const keychainService = "fwlog"

// A Keychain is a [Store] in the system's keychain: the macOS Keychain, or the
// Secret Service elsewhere. Each call ends within seconds.
type Keychain struct {
	// Scope keeps one owner's items apart from another's of the same name.
	Scope string
}

func (k Keychain) account(name string) string { return k.Scope + "/" + name }

// Get implements [Store].
func (k Keychain) Get(name string) ([]byte, error) {
	return inTime(func() ([]byte, error) { return keychainGet(k.account(name)) })
}

// Put implements [Store]. It reads the secret back before it returns.
func (k Keychain) Put(name string, secret []byte) error {
	if len(secret) == 0 {
		return errors.New("a keychain cannot hold an empty secret")
	}
	_, err := inTime(func() ([]byte, error) {
		// One Secret Service session in some hundreds disagrees on its key.
		var err error
		for range keychainTries {
			if err = putAndCompare(k.account(name), secret); err == nil {
				break
			}
		}
		return nil, err
	})
	return err
}

const keychainTries = 4

func putAndCompare(account string, secret []byte) error {
	if err := keychainPut(account, secret); err != nil {
		return err
	}
	stored, err := keychainGet(account)
	if err == nil && !bytes.Equal(stored, secret) {
		return errors.New("the keychain gave back something other than what was stored")
	}
	return err
}

// Delete implements [Store].
func (k Keychain) Delete(name string) error {
	_, err := inTime(func() ([]byte, error) { return nil, keychainDelete(k.account(name)) })
	return err
}

// inTime abandons a call that takes too long, as keychains cannot cancel one.
func inTime(call func() ([]byte, error)) ([]byte, error) {
	type result struct {
		secret []byte
		err    error
	}
	done := make(chan result, 1)
	go func() {
		secret, err := call()
		done <- result{secret, err}
	}()
	select {
	case r := <-done:
		return r.secret, r.err
	case <-time.After(keychainTimeout):
		return nil, fmt.Errorf("%w: it did not answer within %v", ErrNoKeychain, keychainTimeout)
	}
}

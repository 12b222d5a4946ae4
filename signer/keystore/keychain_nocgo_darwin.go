//go:build !cgo

package keystore

import (
	"fmt"
	"time"
)

const keychainTimeout = time.Second

var errNoCgo = fmt.Errorf("%w: this fwlog was built without cgo, which the macOS Keychain needs", ErrNoKeychain)

func keychainGet(string) ([]byte, error) { return nil, errNoCgo }
func keychainPut(string, []byte) error   { return errNoCgo }
func keychainDelete(string) error        { return errNoCgo }

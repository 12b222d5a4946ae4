//go:build !cgo

package keystore

import "time"

const keychainTimeout = time.Second

func keychainGet(string) ([]byte, error) { return nil, ErrNoCgo }
func keychainPut(string, []byte) error   { return ErrNoCgo }
func keychainDelete(string) error        { return ErrNoCgo }

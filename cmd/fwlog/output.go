package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/internal/sys/durable"
)

// writeOutput has write fill the file at path, or for "" and "-" stdout. The
// file appears whole or not at all, is private, and replaces another only with
// force. A name that ends in .gz compresses it.
func (a *app) writeOutput(path string, force bool, write func(io.Writer) error) error {
	if isStdio(path) {
		return write(a.stdout)
	}
	write = bundle.CompressedFor(path, write)
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.IsDir():
		return usagef("%s is a folder; name a file in it", path)
	case !info.Mode().IsRegular():
		return writeDevice(path, write)
	case !force:
		return existsError(path)
	}
	return writeWhole(path, force, write)
}

func writeWhole(path string, force bool, write func(io.Writer) error) error {
	err := durable.Create(path, force, write)
	if errors.Is(err, fs.ErrExist) && !force {
		return existsError(path)
	}
	return err
}

func isStdio(path string) bool { return path == "" || path == "-" }

func existsError(path string) error {
	return fmt.Errorf("%s exists; choose another name, or pass --force to replace it", path)
}

// writeDevice writes to a pipe or a device, which a rename would destroy.
func writeDevice(path string, write func(io.Writer) error) error {
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(device), device.Close())
}

package main

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/durable"
)

// writeOutput has write fill the file at path, or for "" and "-" stdout. The
// file appears whole or not at all, is private, and replaces another only with
// force. A name that ends in .gz compresses it.
func (a *app) writeOutput(path string, force bool, write func(io.Writer) error) error {
	if isStdio(path) {
		return write(a.stdout)
	}
	if strings.EqualFold(filepath.Ext(path), ".gz") {
		write = compressed(write)
	}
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

func isStdio(path string) bool { return path == "" || path == "-" }

func existsError(path string) error {
	return fmt.Errorf("%s exists; choose another name, or pass --force to replace it", path)
}

func compressed(write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		zipped := gzip.NewWriter(w)
		if err := write(zipped); err != nil {
			return err
		}
		return zipped.Close()
	}
}

// writeDevice writes to a pipe or a device, which a rename would destroy.
func writeDevice(path string, write func(io.Writer) error) error {
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(device), device.Close())
}

func writeWhole(path string, force bool, write func(io.Writer) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".fwlog-*.partial")
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, failed.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err = write(temp); err == nil {
		err = temp.Sync()
	}
	if err := errors.Join(err, temp.Close()); err != nil {
		return err
	}
	if !force {
		// Another program may have taken the name meanwhile. A hard link would
		// claim it in one step, but shares and memory sticks have none.
		claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return existsError(path)
		} else if err != nil {
			return err
		}
		claim.Close()
	}
	return durable.Rename(temp.Name(), path)
}

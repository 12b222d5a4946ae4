package durable

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Create has write fill a private file at path, which appears whole or not at all. It
// replaces another only with force, and is for folders that are not fwlog's own.
func Create(path string, force bool, write func(io.Writer) error) error {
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
		if err != nil {
			return err
		}
		claim.Close()
	}
	return Rename(temp.Name(), path)
}

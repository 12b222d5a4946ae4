package undo

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/sys/durable"
)

// SaveOverwritten copies what the plan would overwrite, as it is by now. A step
// fails if its file cannot be copied.
func (p *Plan) SaveOverwritten(store *saved.Store) (sum events.Saved, err error) {
	batch := store.Begin()
	var list saved.List
	for i := range p.Steps {
		step := &p.Steps[i]
		now, err := look(step.To)
		if step.fail(err); step.Err != nil || now == nil || step.Mode.IsDir() {
			continue
		}
		file := saved.File{Path: step.To, Mode: now.Mode()}
		content, err := saved.Read(step.To, now.Mode())
		if err == nil {
			file.Copy, err = batch.Put(content)
		}
		if err != nil {
			step.fail(fmt.Errorf("what is there now cannot be saved: %w", err))
			continue
		}
		file.Size = int64(len(content))
		list, sum.Files, sum.Bytes = append(list, file), sum.Files+1, sum.Bytes+file.Size
	}
	if list != nil {
		sum.List, err = batch.PutList(list)
	}
	return sum, errors.Join(err, batch.Wait())
}

// Restore carries out each step that has not failed, and notes those that then do.
func (p *Plan) Restore(copies *saved.Reader) error {
	written := map[string]bool{}
	for i := range p.Steps {
		if step := &p.Steps[i]; step.Err == nil {
			if step.Err = step.restore(copies); step.Err == nil {
				written[filepath.Dir(step.To)] = true
			}
		}
	}
	var err error
	for dir := range written {
		err = errors.Join(err, durable.SyncDir(dir))
	}
	// Folders get their modes last, since one may forbid writing in it.
	for i, step := range slices.Backward(p.Steps) {
		if step.Err == nil && step.Mode.IsDir() {
			p.Steps[i].fail(os.Chmod(step.To, step.Mode))
		}
	}
	return err
}

func (s *Step) restore(copies *saved.Reader) error {
	if _, err := look(s.To); err != nil { // an earlier step may have restored a symlink
		return err
	}
	dir := filepath.Dir(s.To)
	if err := durable.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if s.Mode.IsDir() {
		return os.Mkdir(s.To, 0o700)
	}
	content, err := copies.Content(s.File)
	if err != nil {
		return err
	}
	// A rename replaces a symlink or a hard link, where a write would go through it.
	temp := filepath.Join(dir, ".fwlog-"+rand.Text())
	if s.Mode&fs.ModeSymlink != 0 {
		err = os.Symlink(string(content), temp)
	} else {
		err = writeNew(temp, content, s.Mode)
	}
	if err == nil {
		err = os.Rename(temp, s.To)
	}
	if err != nil {
		os.Remove(temp)
	}
	return err
}

func writeNew(path string, content []byte, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Chmod(mode), unix.Fsync(int(f.Fd())), f.Close())
}

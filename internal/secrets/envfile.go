package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fwlog/fwlog/internal/sys/dotenv"
	"github.com/fwlog/fwlog/internal/sys/durable"
)

// An envFile is a .env file as it was read.
type envFile struct {
	path    string
	data    []byte
	entries []dotenv.Entry
}

func readEnvFile(path string) (envFile, error) {
	data, err := dotenv.ReadFile(path)
	if err != nil {
		return envFile{}, err
	}
	entries, err := dotenv.Parse(data)
	if err != nil {
		return envFile{}, fmt.Errorf("%s: %w", path, err)
	}
	return envFile{path, data, entries}, nil
}

// rewrite gives new values to the entries on some lines. The file keeps those of
// its permissions that are among allowed.
func (f envFile) rewrite(byLine map[int]string, allowed os.FileMode) error {
	rewritten, err := dotenv.Rewrite(f.data, func(entry dotenv.Entry) (string, bool) {
		value, changed := byLine[entry.Line]
		return value, changed
	})
	if err != nil {
		return err
	}
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	// A passphrase prompt may have waited for a long time.
	if now, err := dotenv.ReadFile(path); err != nil || !bytes.Equal(now, f.data) {
		return errors.New("it changed after it was read; run the command again")
	}
	return durable.WriteFile(path, rewritten, info.Mode().Perm()&allowed)
}

package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/dotenv"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/vault"
)

// An Import is a .env file, and what would become of its variables.
type Import struct {
	Put     Put
	Entries []Imported

	path string
	data []byte
}

// Imported is one variable of an [Import].
type Imported struct {
	dotenv.Entry
	Ref vault.Ref
	// Skipped says why the variable is not stored, if it is not.
	Skipped string
	// Untraced says why it gets no fingerprint, if it does not.
	Untraced string
}

// ReadImport reads the file at path. Each variable becomes a secret of its own
// name, or with a group a field of that. only, if given, picks the variables.
func ReadImport(path, group string, only []string) (*Import, error) {
	data, err := dotenv.ReadFile(path)
	if err != nil {
		return nil, err
	}
	entries, err := dotenv.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	lastLine := map[string]int{}
	for _, entry := range entries {
		lastLine[entry.Name] = entry.Line
	}
	for _, name := range only {
		if lastLine[name] == 0 {
			return nil, fmt.Errorf("%s does not set %s", path, name)
		}
	}
	im := &Import{Put: Put{Values: map[vault.Ref][]byte{}}, path: path, data: data}
	for _, entry := range entries {
		if len(only) > 0 && !slices.Contains(only, entry.Name) {
			continue
		}
		imported := Imported{Entry: entry, Skipped: skipReason(entry, lastLine[entry.Name])}
		if imported.Skipped == "" {
			if err := im.take(&imported, group); err != nil {
				return nil, fmt.Errorf("%s: line %d: %w", path, entry.Line, err)
			}
		}
		im.Entries = append(im.Entries, imported)
	}
	return im, nil
}

func skipReason(entry dotenv.Entry, lastLine int) string {
	switch {
	case entry.Line != lastLine:
		return fmt.Sprintf("set again on line %d", lastLine)
	case entry.Value == "":
		return "empty"
	case strings.Contains(entry.Value, vault.Scheme):
		return "already a reference"
	case Steers(entry.Name):
		return "cannot be set from the vault"
	}
	return ""
}

func (im *Import) take(imported *Imported, group string) (err error) {
	name := imported.Name
	if group != "" {
		name = group + "#" + name
	}
	if imported.Ref, err = vault.ParseRef(name); err != nil {
		return err
	}
	value := []byte(imported.Value)
	if len(value) > vault.MaxValue {
		return ErrTooLong
	}
	im.Put.Values[imported.Ref] = value
	if imported.Untraced = Untraceable(value); imported.Untraced == "" && IsSetting(imported.Name, imported.Value) {
		imported.Untraced = "looks like a setting, so not fingerprinted"
		im.Put.Settings = append(im.Put.Settings, imported.Ref)
	}
	return nil
}

// ErrTooLong reports a value past [vault.MaxValue].
var ErrTooLong = fmt.Errorf("a value can be at most %d KiB long", vault.MaxValue>>10)

// Rewrite puts references in the file in place of the values that were stored.
func (im *Import) Rewrite() error {
	refs := map[int]vault.Ref{}
	for _, imported := range im.Entries {
		if imported.Skipped == "" {
			refs[imported.Line] = imported.Ref
		}
	}
	rewritten, err := dotenv.Rewrite(im.data, func(entry dotenv.Entry) (string, bool) {
		ref, stored := refs[entry.Line]
		return ref.String(), stored
	})
	if err != nil {
		return err
	}
	path, err := filepath.EvalSymlinks(im.path)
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
	if now, err := dotenv.ReadFile(path); err != nil || !bytes.Equal(now, im.data) {
		return errors.New("it changed after it was read; import it again")
	}
	return durable.WriteFile(path, rewritten, info.Mode().Perm())
}

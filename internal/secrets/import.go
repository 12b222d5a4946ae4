package secrets

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/dotenv"
	"github.com/fwlog/fwlog/vault"
)

// ImportOptions say how the variables of a file are stored.
type ImportOptions struct {
	// Group, if set, is the one name that they become fields of.
	Group string
	// Only, if given, picks the variables.
	Only []string
	// Secrets and Settings are variables that are taken for such, whatever they look like.
	Secrets, Settings []string
}

// An Import is a .env file, and what would become of its variables.
type Import struct {
	Put     Put
	Entries []Imported

	file envFile
}

// Imported is one variable of an [Import].
type Imported struct {
	dotenv.Entry
	Ref vault.Ref
	// Skipped says why the variable is not stored, if it is not.
	Skipped string
	// Setting is set for a value that is stored and is no secret.
	Setting bool
}

// ReadImport reads the file at path.
func ReadImport(path string, opts ImportOptions) (*Import, error) {
	file, err := readEnvFile(path)
	if err != nil {
		return nil, err
	}
	lastLine := map[string]int{}
	for _, entry := range file.entries {
		if !entry.Bare {
			lastLine[entry.Name] = entry.Line
		}
	}
	for _, name := range slices.Concat(opts.Only, opts.Secrets, opts.Settings) {
		if lastLine[name] == 0 {
			return nil, fmt.Errorf("%s does not set %s", path, name)
		}
	}
	im := &Import{Put: Put{Values: map[vault.Ref][]byte{}}, file: file}
	chosen := map[vault.Ref]bool{}
	for _, entry := range file.entries {
		if len(opts.Only) > 0 && !slices.Contains(opts.Only, entry.Name) {
			continue
		}
		imported := Imported{Entry: entry, Skipped: skipReason(entry, lastLine[entry.Name])}
		if imported.Skipped == "" {
			if imported.Ref, err = im.take(entry, opts.Group); err != nil {
				return nil, fmt.Errorf("%s: line %d: %w", path, entry.Line, err)
			}
			if setting := slices.Contains(opts.Settings, entry.Name); setting || slices.Contains(opts.Secrets, entry.Name) {
				chosen[imported.Ref] = setting
			}
		}
		im.Entries = append(im.Entries, imported)
	}
	im.Put.Settings = sortOut(im.Put.Values, chosen)
	for i, imported := range im.Entries {
		im.Entries[i].Setting = slices.Contains(im.Put.Settings, imported.Ref)
	}
	return im, nil
}

func skipReason(entry dotenv.Entry, lastLine int) string {
	switch {
	case entry.Bare:
		return "a name with no value"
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

func (im *Import) take(entry dotenv.Entry, group string) (vault.Ref, error) {
	name := entry.Name
	if group != "" {
		name = group + "#" + name
	}
	ref, err := vault.ParseRef(name)
	if err != nil {
		return ref, err
	}
	if len(entry.Value) > vault.MaxValue {
		return ref, ErrTooLong
	}
	im.Put.Values[ref] = []byte(entry.Value)
	return ref, nil
}

// ErrTooLong reports a value past [vault.MaxValue].
var ErrTooLong = fmt.Errorf("a value can be at most %d KiB long", vault.MaxValue>>10)

// references returns what takes the place of each secret, by line.
func (im *Import) references() map[int]string {
	refs := map[int]string{}
	for _, imported := range im.Entries {
		if imported.Skipped == "" && !imported.Setting {
			refs[imported.Line] = imported.Ref.String()
		}
	}
	return refs
}

// HasSecrets reports whether [Import.Rewrite] has anything to take out.
func (im *Import) HasSecrets() bool { return len(im.Put.Values) > len(im.Put.Settings) }

// CheckRunnable says why "fwlog run" would refuse the file once it is rewritten,
// if it would.
func (im *Import) CheckRunnable() error {
	rewritten, refs := im.file, im.references()
	rewritten.entries = slices.Clone(rewritten.entries)
	for i, entry := range rewritten.entries {
		if ref, replaced := refs[entry.Line]; replaced {
			rewritten.entries[i].Value = ref
		}
	}
	var variables Variables
	if err := variables.add(rewritten); err != nil {
		return err
	}
	_, err := variables.Refs()
	return err
}

// Rewrite puts references in the file in place of the secrets.
func (im *Import) Rewrite() error { return im.file.rewrite(im.references(), fs.ModePerm) }

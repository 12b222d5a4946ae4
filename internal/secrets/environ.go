package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/dotenv"
	"github.com/fwlog/fwlog/vault"
)

// maxRefs keeps the record of one use within a commit, and refsPerEvent each part
// of that within an event.
const (
	maxRefs      = 1000
	refsPerEvent = 128
)

// Variables are what a run adds to its program's environment. Their values may
// hold references.
type Variables struct {
	entries []dotenv.Entry
}

// Set adds one NAME=VALUE, in place of an earlier one of that name.
func (v *Variables) Set(assignment string) error {
	name, value, found := strings.Cut(assignment, "=")
	if !found || !dotenv.ValidName(name) {
		return errors.New("--env takes NAME=vault://secret")
	}
	return v.set(dotenv.Entry{Name: name, Value: value})
}

// Load adds the variables of a .env file.
func (v *Variables) Load(path string) error {
	file, err := readEnvFile(path)
	if err != nil {
		return err
	}
	return v.add(file)
}

func (v *Variables) add(file envFile) error {
	for _, entry := range file.entries {
		if entry.Bare {
			continue // the program inherits the environment
		}
		if err := v.set(entry); err != nil {
			return fmt.Errorf("%s: line %d: %w", file.path, entry.Line, err)
		}
	}
	return nil
}

// ErrSteers reports a variable that a run does not set.
var ErrSteers = errors.New("it decides which code runs, or where its traffic goes")

func (v *Variables) set(entry dotenv.Entry) error {
	refs := vault.FindRefs(entry.Value)
	switch {
	case len(refs) < strings.Count(entry.Value, vault.Scheme):
		return fmt.Errorf("%s holds a %s with no name after it", entry.Name, vault.Scheme)
	case len(refs) > 0 && Steers(entry.Name):
		return fmt.Errorf("%s cannot be set from the vault: %w", entry.Name, ErrSteers)
	case IsLoaderVariable(entry.Name):
		return fmt.Errorf("%s cannot be set by 'fwlog run': %w", entry.Name, ErrSteers)
	}
	v.entries = append(v.entries, entry)
	return nil
}

// latest returns the entries that no later one replaces.
func (v *Variables) latest() []dotenv.Entry {
	var entries []dotenv.Entry
	set := map[string]bool{}
	for _, entry := range slices.Backward(v.entries) {
		if !set[entry.Name] {
			entries, set[entry.Name] = append(entries, entry), true
		}
	}
	slices.Reverse(entries)
	return entries
}

// Refs returns each reference once.
func (v *Variables) Refs() ([]vault.Ref, error) {
	refs := map[vault.Ref]bool{}
	for _, entry := range v.latest() {
		for _, ref := range vault.FindRefs(entry.Value) {
			refs[ref] = true
		}
	}
	if len(refs) > maxRefs {
		return nil, fmt.Errorf("one run can use at most %d secrets, and this one names %d", maxRefs, len(refs))
	}
	return vault.SortedRefs(refs), nil
}

// Environ returns base with the variables added, and values in place of references.
func (v *Variables) Environ(base []string, values map[vault.Ref][]byte) ([]string, error) {
	for ref, value := range values {
		if bytes.IndexByte(value, 0) >= 0 {
			return nil, fmt.Errorf("%s holds a NUL byte, which an environment variable cannot", ref)
		}
	}
	environ := slices.Clone(base)
	for _, entry := range v.latest() {
		environ = append(environ, entry.Name+"="+vault.Expand(entry.Value, func(ref vault.Ref) string { return string(values[ref]) }))
	}
	return environ, nil
}

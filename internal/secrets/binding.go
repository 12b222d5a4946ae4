package secrets

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/vault"
)

// Resolve returns the file that running program would start: found on PATH,
// absolute, and with symlinks followed.
func Resolve(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", fmt.Errorf("cannot run %s: %w", program, errors.Unwrap(err))
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// HostBinding reads HOST[:PORT], which means https, or an http or https address.
func HostBinding(typed string) (events.Binding, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(typed), "://")
	if !found {
		scheme, rest = "https", scheme
	}
	scheme, rest = strings.ToLower(scheme), strings.TrimSuffix(rest, "/")
	host, ok := effect.Host(scheme + "://" + rest)
	if !ok || scheme != "https" && scheme != "http" || strings.ContainsAny(rest, "/?#@*") {
		return events.Binding{}, errors.New("a binding is to one whole host, with no path or wildcard: HOST, HOST:PORT or http://HOST:PORT")
	}
	return events.Binding{Host: host, Plain: scheme == "http"}, nil
}

// Place returns where a binding lets a value go, as the flag of "vault allow"
// and its value.
func Place(b events.Binding) (flag, place string) {
	switch {
	case b.Host == "":
		return "process", b.Process
	case b.Plain:
		return "host", "http://" + b.Host
	}
	return "host", b.Host
}

// Explain adds the next step to an error of the store.
func Explain(err error) error {
	if errors.Is(err, vault.ErrNoVault) {
		return fmt.Errorf("%w; run 'fwlog vault init' first", err)
	}
	return err
}

// CheckStored returns the error for the first of refs that is not among items.
func CheckStored(refs []vault.Ref, items []vault.Item) error {
	for _, ref := range refs {
		if !slices.ContainsFunc(items, func(item vault.Item) bool { return item.Ref == ref }) {
			return Missing(ref, items)
		}
	}
	return nil
}

// Missing is the error for a reference that is not among items.
func Missing(ref vault.Ref, items []vault.Item) error {
	for _, item := range items {
		if strings.EqualFold(item.Ref.Name, ref.Name) && (ref.Field == "" || strings.EqualFold(item.Ref.Field, ref.Field)) {
			return fmt.Errorf("%w: %s; did you mean %s?", vault.ErrNotFound, ref, item.Ref)
		}
	}
	return fmt.Errorf("%w: %s; 'fwlog vault list' shows what there is, and 'fwlog vault add' stores more", vault.ErrNotFound, ref)
}

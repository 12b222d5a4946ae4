package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// A Plan is the changes to make. It is empty when all is as it should be.
type Plan []Change

// A Change gives a file new content.
type Change struct {
	Path string
	// Before is nil for a file that does not exist, and After for one that is to go.
	Before, After []byte
}

// Install plans for t to hold hook, once for each event.
func (s Site) Install(t Target, hook Hook) (Plan, error) {
	return s.edit(t, func(file settings) (bool, error) { return true, file.add(hook.Command(t.Agent)) })
}

// Uninstall plans for t to hold none of fwlog's hooks.
func (s Site) Uninstall(t Target) (Plan, error) {
	if !holdsHook(t.Path) {
		_, err := readFile(t.Path)
		return nil, err
	}
	return s.edit(t, func(file settings) (bool, error) { return file.removeAll(), nil })
}

func (s Site) edit(t Target, edit func(settings) (edited bool, err error)) (Plan, error) {
	file, before, err := loadSettings(t)
	if err != nil {
		return nil, err
	}
	old := file.entries()
	edited, err := edit(file)
	if err != nil {
		return nil, fmt.Errorf("%s cannot take hooks: %w", t.Path, err)
	}
	if !edited {
		return nil, nil
	}
	plan := Plan{{t.Path, before, file.bytes()}}
	if t.Agent == agent.Codex {
		trust, err := s.planTrust(t.Path, old, file.entries())
		if err != nil {
			return nil, err
		}
		plan = append(plan, trust)
	}
	return slices.DeleteFunc(plan, func(c Change) bool { return bytes.Equal(c.Before, c.After) }), nil
}

// Rewrite plans for any file to hold text, in the encoding that it has.
func Rewrite(path, text string) (Plan, error) {
	before, err := readFile(path)
	after := textfile.EncodingOf(before).File([]byte(text))
	if err != nil || bytes.Equal(before, after) {
		return nil, err
	}
	return Plan{{path, before, after}}, nil
}

// Diff returns the plan as a unified diff.
func (p Plan) Diff() string {
	var diff strings.Builder
	for _, c := range p {
		from := c.Path
		if c.Before == nil {
			from = os.DevNull
		}
		diff.WriteString(udiff.Unified(from, c.Path, string(c.Before), string(c.After)))
	}
	return diff.String()
}

var (
	// addressInDiff matches a web address, with its scheme and its host as groups.
	addressInDiff = lazyregexp.New(`(https?://)(?:[^/\s"']*@)?([\w.:\[\]-]+)[^\s"']*`)
	// headerInDiff matches the value of a wrapped server's header, whose name need not say that it is secret.
	headerInDiff = lazyregexp.New(headerVariable + `\d+"?\s*[:=]\s*"((?:[^"\\]|\\.)+)"`)
)

// RedactedDiff is [Plan.Diff] without the secrets that can be recognised, and with only
// the host of an address that could hold one.
func (p Plan) RedactedDiff() string {
	diff := p.Diff()
	for _, header := range headerInDiff.FindAllStringSubmatch(diff, -1) {
		for _, quote := range []string{`"`, "'"} {
			diff = strings.ReplaceAll(diff, quote+header[1]+quote, quote+redact.Mark+quote)
		}
	}
	return redact.Text(addressInDiff.ReplaceAllStringFunc(diff, func(address string) string {
		if plainAddress.MatchString(address) {
			return address
		}
		return addressInDiff.ReplaceAllString(address, "$1$2/"+redact.Mark)
	}))
}

// Check reports what would keep the plan from being applied.
func (p Plan) Check() error {
	for _, c := range p {
		now, err := readFile(c.Path)
		switch {
		case err != nil:
			return err
		case !bytes.Equal(now, c.Before):
			return fmt.Errorf("%s changed just now; try again", c.Path)
		case now != nil && unix.Access(c.Path, unix.W_OK) != nil:
			return fmt.Errorf("%s is read-only; make it writable, or make the change that --dry-run shows", c.Path)
		}
	}
	return nil
}

// Apply replaces each file in one step. It writes through symlinks, and keeps a
// file's mode and owner.
func (p Plan) Apply() error {
	if err := p.Check(); err != nil {
		return err
	}
	for _, c := range p {
		if err := c.apply(); err != nil {
			return fmt.Errorf("cannot write %s: %w", c.Path, err)
		}
	}
	return nil
}

func (c Change) apply() error {
	if c.After == nil {
		return os.Remove(c.Path)
	}
	return replace(linkTarget(c.Path), c.After)
}

func replace(path string, content []byte) error {
	var old unix.Stat_t
	if err := unix.Stat(path, &old); errors.Is(err, fs.ErrNotExist) {
		if err := durable.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return durable.WriteFile(path, content, 0o600)
	} else if err != nil {
		return err
	}
	if err := durable.WriteFile(path, content, fs.FileMode(old.Mode).Perm()); err != nil {
		return err
	}
	// Only root can give a file away, and only under root does the owner change.
	if err := os.Chown(path, int(old.Uid), int(old.Gid)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// linkTarget follows symlinks, even to a file that does not exist yet.
func linkTarget(path string) string {
	const maxLinks = 40
	for range maxLinks {
		path = realPath(path)
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	return path
}

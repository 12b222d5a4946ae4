package approver

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/signer"
)

const passphrase = "a long enough phrase"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestKeyFiles(t *testing.T) {
	dir := home.Dir(t.TempDir())
	must(t, os.Mkdir(dir.Keys(), 0o700))
	key := signer.NewApprover()
	if _, err := VaultKey(dir, passphrase); !errors.Is(err, ErrNoKey) {
		t.Errorf("with no file: %v", err)
	}
	first, err := NewKeyFile(key, passphrase, nil)
	must(t, err)
	must(t, first.Save(dir))
	if vault, err := VaultKey(dir, passphrase); err != nil || vault != key.Secret() {
		t.Errorf("VaultKey: %v", err)
	}

	// These borrow the first file's box, since Tidy opens nothing.
	successor := func(old *KeyFile, reset bool) *KeyFile {
		file := &KeyFile{Public: signer.NewApprover().Public(), Replaces: ID(old.Public), Reset: reset, Sealed: old.Sealed}
		must(t, file.Save(dir))
		return file
	}
	tidy := func(enrolled *KeyFile, want ...string) {
		t.Helper()
		file, err := Load(dir, enrolled.Public)
		must(t, err)
		must(t, file.Tidy(dir))
		got, _ := filepath.Glob(filepath.Join(dir.Keys(), "*"))
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	// While the log names the first key, a rotation may be under way.
	interrupted, second := successor(first, false), successor(first, false)
	tidy(first, Path(dir, first.Public), Path(dir, interrupted.Public), Path(dir, second.Public))
	tidy(second, Path(dir, second.Public))
	third := successor(second, true)
	tidy(third, Path(dir, third.Public), strings.TrimSuffix(Path(dir, second.Public), keySuffix)+retiredSuffix)

	if _, err := third.Open(passphrase); err == nil {
		t.Error("a file that holds another key than it names was opened")
	}
	if _, err := Load(dir, first.Public); !errors.Is(err, ErrNoKey) {
		t.Errorf("a missing file: %v", err)
	}
	third.Sealed.MemoryKiB = 1 << 31
	must(t, third.Save(dir))
	if _, err := Load(dir, third.Public); err == nil || !strings.Contains(err.Error(), "memory") {
		t.Errorf("parameters out of range: %v", err)
	}
}

func TestOutsideAgents(t *testing.T) {
	parent, err := proc.Lookup(os.Getppid())
	must(t, err)
	earlier := events.Process{PID: parent.PID, Start: parent.Start - 1}
	if err := outsideAgents([]string{"HOME=/h"}, os.Getpid(), []events.Process{earlier}); err != nil {
		t.Errorf("an agent whose id has been used again: %v", err)
	}
	if outsideAgents(nil, os.Getpid(), []events.Process{parent.Process}) == nil {
		t.Error("an agent's child passed")
	}
	if outsideAgents([]string{"CLAUDECODE=1"}, os.Getpid(), nil) == nil {
		t.Error("an agent's environment passed")
	}
}

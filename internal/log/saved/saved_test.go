package saved

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/signer"
)

func put(t *testing.T, s *Store, content string) events.Digest {
	t.Helper()
	batch := s.Begin()
	name, err := batch.Put([]byte(content))
	if err = errors.Join(err, batch.Wait()); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestContentIsSealedAndStoredOnce(t *testing.T) {
	dir := home.Dir(t.TempDir())
	s := Open(dir, signer.DigestKey{1})
	name := put(t, s, "a private thought")
	put(t, s, "a private thought")
	if size, err := Size(dir); size != block || err != nil {
		t.Errorf("it takes %d bytes (%v)", size, err)
	}
	if sealed, _ := os.ReadFile(s.path(name)); len(sealed) == 0 || bytes.Contains(sealed, []byte("private")) {
		t.Errorf("the file holds %q", sealed)
	}
	other := Open(dir, signer.DigestKey{2})
	if _, err := other.Get(name); !errors.Is(err, ErrDamaged) || other.Digest([]byte("a private thought")) == name {
		t.Errorf("another key reads or names it (%v)", err)
	}
}

func TestDamageIsFoundAndMended(t *testing.T) {
	s := Open(home.Dir(t.TempDir()), signer.DigestKey{1})
	name := put(t, s, "mine")
	sealed, _ := os.ReadFile(s.path(name))
	another, _ := os.ReadFile(s.path(put(t, s, "else")))
	for _, damaged := range [][]byte{nil, sealed[:5], append(sealed, 0), make([]byte, len(sealed)), another} {
		if err := os.WriteFile(s.path(name), damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Get(name); !errors.Is(err, ErrDamaged) {
			t.Errorf("%x: got %v", damaged, err)
		}
		if got, err := s.Get(put(t, s, "mine")); string(got) != "mine" {
			t.Errorf("%x: saved again, it is %q (%v)", damaged, got, err)
		}
	}
}

func TestSweepGoesByTheLastSaving(t *testing.T) {
	s, now := Open(home.Dir(t.TempDir()), signer.DigestKey{1}), time.Now()
	for content, days := range map[string]int{"expired": 15, "again": 15, "older": 3, "newer": 2} {
		if err := os.Chtimes(s.path(put(t, s, content)), time.Time{}, now.AddDate(0, 0, -days)); err != nil {
			t.Fatal(err)
		}
	}
	put(t, s, "again")
	for _, step := range []struct {
		limit int64
		gone  string
		left  int64
	}{{1 << 30, "expired", 3}, {2 * block, "older", 2}, {block, "newer", 1}} {
		left, err := s.Sweep(now.AddDate(0, 0, -14), step.limit)
		if _, gone := s.Get(s.Digest([]byte(step.gone))); err != nil || left != step.left*block || !errors.Is(gone, ErrGone) {
			t.Errorf("%+v: %d bytes are left (%v), and %v", step, left, err, gone)
		}
	}
}

package vault_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fwlog/fwlog/vault"
)

var alpha, omega = vault.Ref{Name: "alpha"}, vault.Ref{Name: "omega", Field: "token"}

func newStore(t *testing.T) (vault.Store, vault.Key) {
	t.Helper()
	store, key := vault.Store(filepath.Join(t.TempDir(), "vault")), vault.NewKey()
	err := errors.Join(
		store.Create(key, vault.Custody{Keychain: "scope"}),
		store.Put(key, map[vault.Ref][]byte{alpha: []byte("first value"), omega: []byte("\x00\xff\n")}))
	if err != nil {
		t.Fatal(err)
	}
	return store, key
}

func TestRekey(t *testing.T) {
	t.Parallel()
	store, old := newStore(t)
	key := vault.NewKey()
	if _, err := store.Rekey(key, key, vault.Custody{Approver: true}); !errors.Is(err, vault.ErrWrongKey) {
		t.Errorf("Rekey without the old key: %v", err)
	}
	replaced, err := store.Rekey(old, key, vault.Custody{Approver: true})
	if custody, _ := store.Custody(); err != nil || replaced.Keychain != "scope" || custody != (vault.Custody{Approver: true}) {
		t.Errorf("%+v replaced %+v, %v", custody, replaced, err)
	}
	if values, err := store.Get(key, alpha, omega); string(values[alpha]) != "first value" || string(values[omega]) != "\x00\xff\n" {
		t.Errorf("Get = %q, %v", values, err)
	}
	if _, err := store.Get(old); !errors.Is(err, vault.ErrWrongKey) {
		t.Errorf("Get with the old key: %v", err)
	}
}

func TestStore(t *testing.T) {
	t.Parallel()
	store, key := newStore(t)
	values, err := store.Get(key, alpha, omega)
	if err != nil || string(values[alpha]) != "first value" || string(values[omega]) != "\x00\xff\n" {
		t.Errorf("Get = %q, %v", values, err)
	}
	if err := store.Create(vault.NewKey(), vault.Custody{}); !errors.Is(err, vault.ErrExists) {
		t.Errorf("a second Create: %v", err)
	}
	if _, err := store.Get(vault.NewKey(), alpha); !errors.Is(err, vault.ErrWrongKey) {
		t.Errorf("Get with another key: %v", err)
	}
	if err := store.Put(vault.NewKey(), values); !errors.Is(err, vault.ErrWrongKey) {
		t.Errorf("Put with another key: %v", err)
	}
	if err := store.Remove(alpha); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Get(key, alpha); !errors.Is(err, vault.ErrNotFound) {
		t.Errorf("Get after Remove: %v", err)
	}
	if _, err := vault.Store(t.TempDir()).List(); !errors.Is(err, vault.ErrNoVault) {
		t.Errorf("List of an empty folder: %v", err)
	}
}

func TestPutIsAllOrNothing(t *testing.T) {
	t.Parallel()
	store, key := newStore(t)
	err := store.Put(key, map[vault.Ref][]byte{alpha: []byte("second value"), omega: make([]byte, vault.MaxValue+1)})
	if values, _ := store.Get(key, alpha); err == nil || string(values[alpha]) != "first value" {
		t.Errorf("Put = %v, and left %q", err, values)
	}
}

func TestValueIsBoundToItsName(t *testing.T) {
	t.Parallel()
	store, key := newStore(t)
	path := filepath.Join(string(store), "vault.json")
	data, err := os.ReadFile(path)
	if err != nil || bytes.Contains(data, []byte("first value")) {
		t.Fatalf("the file holds %s, %v", data, err)
	}
	swapped := strings.NewReplacer(alpha.String(), omega.String(), omega.String(), alpha.String()).Replace(string(data))
	if err := os.WriteFile(path, []byte(swapped), 0o600); err != nil {
		t.Fatal(err)
	}
	if values, err := store.Get(key, omega); err == nil || !strings.Contains(err.Error(), "another name") {
		t.Errorf("Get = %q, %v", values, err)
	}
}

func TestRacingPutsLoseNothing(t *testing.T) {
	t.Parallel()
	store, key := newStore(t)
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			if err := store.Put(key, map[vault.Ref][]byte{{Name: fmt.Sprint(i)}: []byte("value")}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if items, err := store.List(); len(items) != 18 {
		t.Errorf("List = %v, %v", items, err)
	}
}

func TestRefs(t *testing.T) {
	t.Parallel()
	got := vault.FindRefs(`Bearer vault://a. {"x":"vault://prod/db#pass_word"}&vault://B-2#, vault://`)
	if want := []vault.Ref{{Name: "a"}, {Name: "prod/db", Field: "pass_word"}, {Name: "B-2"}}; !slices.Equal(got, want) {
		t.Errorf("FindRefs = %v, want %v", got, want)
	}
	for _, bad := range []string{"", "vault://", "a b", "../a", "a#", "#b", "a#b#c", "a=b", "a\n", strings.Repeat("a", 201)} {
		if ref, err := vault.ParseRef(bad); err == nil {
			t.Errorf("ParseRef(%q) = %v", bad, ref)
		}
	}
}

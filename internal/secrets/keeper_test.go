package secrets

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/vault"
)

var api = vault.Ref{Name: "api"}

// A testKeeper has the value api, bound to /bin/tool and to a.example.
type testKeeper struct {
	*Keeper
	log     *book.Book
	key     vault.Key
	now     time.Time
	logDown error
}

func newKeeper(t *testing.T) *testKeeper {
	t.Helper()
	scanner, log := newScanner(t, nil)
	k := &testKeeper{log: log, key: vault.NewKey(), now: time.Now()}
	k.Keeper = &Keeper{Store: vault.Store(t.TempDir()), Scanner: scanner, Now: func() time.Time { return k.now }}
	k.Commit = func(enter func(*book.Page) error) error {
		if k.logDown != nil {
			return k.logDown
		}
		return log.Do(enter)
	}
	if err := k.Store.Create(k.key, vault.Custody{Approver: true}); err != nil {
		t.Fatal(err)
	}
	if _, err := k.Put(Keyed[Put]{&k.key, Put{Values: map[vault.Ref][]byte{api: []byte(apiValue)}}}); err != nil {
		t.Fatal(err)
	}
	log.Read(func(state *projections.State) {
		state.Vault.Bindings = []events.Binding{{Name: "api", Process: "/bin/tool"}, {Name: "api", Host: "a.example"}}
	})
	return k
}

var toolUse = Use{Refs: []vault.Ref{api}, Process: "/bin/tool", Args: []string{"tool"}}

// ticket returns a use of the command that the agent asked for, with the address
// that the shell made of it.
func (k *testKeeper) ticket(address string) Keyed[Use] {
	decision := events.Event{
		Leaf:   events.Leaf{Session: "s", Seq: 1},
		Detail: &events.Decision{Facts: events.Facts{Effects: []events.Effect{{Kind: events.EffectUseSecret}}}},
	}
	rewritten := k.Expect(decision, `curl -u vault://api "https://a.example/$path"`, "/bin/fwlog", "/home")
	id := regexp.MustCompile(`--ticket (\w+)`).FindStringSubmatch(rewritten)[1]
	return Keyed[Use]{&k.key, Use{Ticket: id, Args: []string{"curl", "-u", "vault://api", address}}}
}

func TestUnlockEnds(t *testing.T) {
	t.Parallel()
	k := newKeeper(t)
	check := func(when string, locked bool) {
		t.Helper()
		reply, err := k.Use(Keyed[Use]{Request: toolUse}, nil)
		if err != nil || reply.Locked != locked || k.Locked() != locked || (string(reply.Values[api]) == apiValue) == locked {
			t.Errorf("%s: got %+v, %v", when, reply, err)
		}
	}
	wrong := vault.NewKey()
	if _, err := k.Unlock(Keyed[Unlock]{&wrong, Unlock{60}}); !errors.Is(err, vault.ErrWrongKey) {
		t.Errorf("Unlock with another key: %v", err)
	}
	check("at first", true)
	if _, err := k.Unlock(Keyed[Unlock]{&k.key, Unlock{60}}); err != nil {
		t.Fatal(err)
	}
	check("unlocked", false)
	if reply, _ := k.Unlock(Keyed[Unlock]{Request: Unlock{3600}}); !reply.Locked {
		t.Error("the lease was extended without the key")
	}
	k.now = k.now.Add(time.Minute)
	check("a minute later", true)
}

func TestNothingHappensUnrecorded(t *testing.T) {
	t.Parallel()
	k := newKeeper(t)
	if _, err := k.Unlock(Keyed[Unlock]{&k.key, Unlock{60}}); err != nil {
		t.Fatal(err)
	}
	k.logDown = errors.New("disk full")
	if reply, err := k.Use(Keyed[Use]{Request: toolUse}, nil); !errors.Is(err, k.logDown) || reply.Values != nil {
		t.Errorf("Use = %v, %v", reply, err)
	}
	_, err := k.Put(Keyed[Put]{Request: Put{Values: map[vault.Ref][]byte{{Name: "new"}: []byte("another value")}}})
	if items, _ := k.Store.List(); !errors.Is(err, k.logDown) || len(items) != 1 {
		t.Errorf("Put = %v, and left %v", err, items)
	}
	if err := k.Lock(); !errors.Is(err, k.logDown) || !k.Locked() {
		t.Errorf("Lock = %v, and Locked = %v", err, k.Locked())
	}
}

func TestTicketWorksOnce(t *testing.T) {
	t.Parallel()
	k := newKeeper(t)
	use := k.ticket("https://a.example/1")
	if reply, err := k.Use(Keyed[Use]{Request: use.Request}, nil); err != nil || !reply.Locked {
		t.Fatalf("without the key: %v, %v", reply, err)
	}
	var served atomic.Int32
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if reply, err := k.Use(use, nil); err == nil && string(reply.Values[api]) == apiValue {
				served.Add(1)
			}
		})
	}
	group.Wait()
	if served.Load() != 1 {
		t.Errorf("served %d times", served.Load())
	}
}

func TestTicketIsRefused(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		address string
		then    func(*testKeeper)
		want    string
	}{
		"for another host": {"https://b.example/", func(*testKeeper) {}, "another command"},
		"over http":        {"http://a.example/", func(*testKeeper) {}, "another command"},
		"when it is old":   {"https://a.example/", func(k *testKeeper) { k.now = k.now.Add(ticketLife) }, "expired"},
		"after a revocation": {"https://a.example/", func(k *testKeeper) {
			enter(t, k.log, events.Leaf{}, &events.VaultRevoke{Name: "api", Host: "a.example"})
		}, "fwlog vault allow api --host a.example"},
		"after a stop": {"https://a.example/", func(k *testKeeper) { enter(t, k.log, events.Leaf{}, &events.SessionStop{}) }, "stopped"},
	} {
		k := newKeeper(t)
		use := k.ticket(test.address)
		test.then(k)
		if reply, err := k.Use(use, nil); err == nil || !strings.Contains(err.Error(), test.want) || reply.Values != nil {
			t.Errorf("%s: got %v, %v", name, reply, err)
		}
	}
}

func TestBindingsGoWithTheLastField(t *testing.T) {
	t.Parallel()
	k := newKeeper(t)
	field := vault.Ref{Name: "api", Field: "user"}
	if _, err := k.Put(Keyed[Put]{&k.key, Put{Values: map[vault.Ref][]byte{field: []byte("me")}}}); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		remove   vault.Ref
		bindings int
	}{{api, 2}, {field, 0}} {
		if err := k.Remove([]vault.Ref{step.remove}); err != nil {
			t.Fatal(err)
		}
		k.log.Read(func(state *projections.State) {
			if len(state.Vault.Bindings) != step.bindings {
				t.Errorf("without %s, the bindings are %v", step.remove, state.Vault.Bindings)
			}
		})
	}
}

package compat

import (
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/passkeytest"
	"github.com/fwlog/fwlog/signer"
)

// checkPasskeyLog has the release verify a log that holds all that a passkey can sign.
func checkPasskeyLog(t *testing.T, c comparison) {
	u := newUser(t, c.current)
	u.finish(u.Terminal("approver", "init").Expect("passphrase").Type(passphrase))
	dir, phone := home.Dir(u.Data), passkeytest.New("phone", "https://laptop.example")
	state, err := store.State(t.Context(), dir)
	must(t, err)
	file, err := approver.Load(dir, state.Authority.Key)
	must(t, err)
	key, err := file.Open(passphrase)
	must(t, err)
	origin, shown := state.Authority.Origin, state.Size-1

	add, err := events.NewDraft(events.Leaf{Passkey: &phone.Passkey}, &events.PasskeyAdd{})
	must(t, err)
	add, err = key.Sign(add, origin, shown)
	must(t, err)
	drafts := []events.Draft{add}
	yes := &events.PasskeyApproval{Approval: events.Approval{Expires: time.Now().Add(time.Hour)}}
	for _, detail := range []events.Detail{yes, &events.Rejection{}, &events.SessionStop{}} {
		draft, err := events.NewDraft(events.Leaf{Session: "s"}, detail)
		must(t, err)
		terms, err := signer.PasskeyTerms(draft, origin, shown)
		must(t, err)
		draft.Leaf.Signature = phone.Sign(terms)
		drafts = append(drafts, draft)
	}
	_, err = client.Submit(t.Context(), dir, drafts...)
	must(t, err)
	u.Must("approver", "passkey", "remove", "phone")
	u.StopDaemon()

	u.takePrograms(c.released)
	fwtest.Contains(t, u.Must("log", "verify"), "ok")
}

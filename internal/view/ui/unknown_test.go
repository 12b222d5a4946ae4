package ui

import (
	"bytes"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

// serveBundle starts the dashboard over an export of the log, held against its key.
func (s *site) serveBundle(selection events.Selection) {
	var text bytes.Buffer
	_, err := ledger.Export(s.t.Context(), &text, s.dir, ledger.Options{}, ledger.ExportOptions{Selection: selection})
	s.must(err)
	trust := verify.Options{Key: s.writer.Key()}
	bundle, err := query.OpenBundle(s.t.Context(), &text, trust)
	s.must(err)
	s.t.Cleanup(func() { bundle.Close() })
	s.listen(BundleLog(bundle, trust), Options{Bundle: "laptop.jsonl"})
}

func TestTheUnknownIsNeverNone(t *testing.T) {
	// A claim of absence needs every event's leaf, or details too.
	const leaves, details, pastDetails = "leaves", "details", "details up to the event"
	claims := []struct{ path, text, needs string }{
		{"/", "No call has been asked about", leaves},
		{"/", "Nothing in this period", leaves},
		{"/interruptions", "Nothing was interrupted", leaves},
		{"/sessions", "no stops", leaves},
		{"/sessions?q=zzz", "No session matches", details},
		{"/session?id=s", "no stops", leaves},
		{"/record", "No warnings", leaves},
		{"/search?grep=zzz", "No event matches", details},
		{"/waiting", "Nothing waits for you", details},
		{"/sessions", ">clean<", details},
		{"/sessions", ">open<", details},
		{"/session?id=s", "clean", details},
		{"/session?id=s", "none read", details},
		{"/session?id=s", "built in", details},
		{"/session?id=s", "Nothing has been sent", details},
		{"/event/2", "none read", pastDetails},
		{"/event/0", "built in", pastDetails},
	}
	for name, c := range map[string]struct {
		serve func(*site)
		has   map[string]bool
	}{
		"a whole log":    {func(s *site) { s.serve(nil) }, map[string]bool{leaves: true, details: true, pastDetails: true}},
		"a whole bundle": {func(s *site) { s.serveBundle(events.Selection{}) }, map[string]bool{leaves: true, details: true, pastDetails: true}},
		"a damaged log":  {func(s *site) { s.flip("needle"); s.serve(nil) }, map[string]bool{pastDetails: true}},
		"no details":     {func(s *site) { s.serveBundle(events.Selection{WithholdDetails: true}) }, map[string]bool{leaves: true}},
		"a range":        {func(s *site) { s.serveBundle(events.Selection{From: 2}) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			for _, command := range []string{"ls", "pwd", "needle"} {
				s.call("s", command, events.Outcome{})
			}
			c.serve(s)
			fwtest.Eventually(t, "the log has been checked", func() bool {
				s.get("/version")
				status := s.server.live.status()
				return status.Ready && (!status.Checking() || status.Fault() != nil)
			})
			for _, claim := range claims {
				if got := bytes.Contains([]byte(s.get(claim.path)), []byte(claim.text)); got != c.has[claim.needs] {
					t.Errorf("%s claims %q: %t", claim.path, claim.text, got)
				}
			}
		})
	}
}

func TestABundleIsWorthWhatVerifySays(t *testing.T) {
	s := newSite(t)
	s.add(events.Leaf{}, &events.Pause{Until: time.Now().Add(time.Hour)}) // which nobody signed
	s.serveBundle(events.Selection{})
	s.settle()
	record := s.get("/record")
	fwtest.Contains(t, record, "Not verified", "no good signature")
	lacks(t, record, "Paused")
}

func TestAnEventFromALaterVersionLeavesTheStateUnknown(t *testing.T) {
	s := newSite(t)
	s.add(events.Leaf{Critical: true}, &events.Custom{Type: "later.brake", JSON: []byte("{}")})
	s.serve(nil)
	s.settle()
	fwtest.Contains(t, s.get("/record"), "Verified, 1 warning", "upgrade fwlog")
	lacks(t, s.get("/waiting"), "Nothing waits")
}

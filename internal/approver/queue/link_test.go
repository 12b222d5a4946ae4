package queue

import (
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

func TestALinkLeadsToWhoCanApprove(t *testing.T) {
	t.Parallel()
	local, phone, fleet := events.Passkey{Origin: "http://localhost:7411"}, events.Passkey{Origin: "https://laptop.example"}, events.Passkey{Origin: "https://fleet.example"}
	type keys = []events.Passkey
	for _, c := range []struct {
		own, reviewers keys
		review         bool
		want           string
	}{
		{nil, keys{fleet}, false, ""},
		{keys{local}, nil, false, "http://localhost:7411/waiting?hold=3f9a"},
		{keys{phone, local}, keys{fleet}, false, "https://laptop.example/waiting?hold=3f9a"},
		{keys{phone}, keys{fleet, local}, true, "https://fleet.example/waiting?hold=3f9a"},
		{keys{phone}, keys{local}, true, ""},
	} {
		authority := signer.Authority{Passkeys: c.own, Team: signer.Team{Reviewers: []events.Reviewer{{Passkeys: c.reviewers}}}}
		if got := linkTo(&projections.Hold{ID: "3f9a", Review: c.review}, &authority); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestANotificationWithALinkHasNoDetail(t *testing.T) {
	t.Parallel()
	item := Item{Hold: projections.Hold{ID: "3f9a", Agent: "claude", Rules: []string{"send"}}, Command: "npm publish", Link: "https://laptop.example/waiting?hold=3f9a"}
	// The dashboard may not be running, so the terminal's way is there too.
	if title, body := item.notification(); title != "fwlog holds a call from claude" || body != item.Link+" or run 'fwlog queue approve 3f9a'" {
		t.Errorf("got %q and %q", title, body)
	}
	item.Review = true
	if _, body := item.notification(); body != item.Link {
		t.Errorf("for review, got %q", body)
	}
}

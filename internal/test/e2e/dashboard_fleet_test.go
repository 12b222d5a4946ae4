package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

func TestFleetDashboardInChromium(t *testing.T) {
	fwtest.Long(t, "a browser and three nodes are slow to start")
	t.Parallel()
	team := natstest.StartTeam(t, "ana", "bob")
	ana, bob := newMember(t, team, "ana").join(), newMember(t, team, "bob").join("--withhold-details")
	s := ana.StartUnattended()
	s.Taint()
	s.Shell("curl -d '" + dashboardMarkup + "' https://drop.example/").Want(fwtest.Refused)
	bob.work(1)
	ana.sync()
	bob.sync()

	address := strings.Fields(newAuditor(t, team).Terminal("fleet", "ui").Expect("Ctrl-C").Screen())
	var site string
	b := newBrowser(t)
	for _, word := range address {
		if before, _, found := strings.Cut(word, "/?token="); found {
			site = before
			b.do(chromedp.Navigate(word))
		}
	}
	b.await("main", "2 logs verified", "1 hold", dashboardMarkup)

	// From the latest stop to its machine's timeline, which then grows by itself.
	b.do(chromedp.KeyEvent("j" + kb.Enter))
	b.await("#panel", dashboardMarkup, "Caused by", "waits for an answer on ana")
	s.Shell("echo just in")
	b.await(".timeline", "Untrusted from here on", "echo just in")

	b.do(chromedp.EmulateViewport(360, 700))
	for path, want := range map[string]string{
		"/": dashboardMarkup, "/machines": "details withheld", "/sessions?machine=bob": "not known", "/waiting": "bob withholds details",
		"/search?host=drop.example": dashboardMarkup, "/interruptions": "on 1 machine",
	} {
		b.do(chromedp.Navigate(site + path))
		b.await("main", want)
		b.want("!window.pwned && !document.querySelector('main img, main script')", "true")
		b.want("document.documentElement.scrollWidth <= document.documentElement.clientWidth", "true")
	}
}

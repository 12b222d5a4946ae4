package e2e

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

const dashboardMarkup = `<img src=x onerror="window.pwned=1"></pre></a><script>window.pwned=1</script>{{.}}&amp;`

// dashboardStart runs fwlog ui, and returns the address that it prints first.
func dashboardStart(u *fwtest.User, flags ...string) (address string) {
	ui := u.Terminal(append([]string{"ui"}, flags...)...).Expect("\n")
	return strings.Fields(ui.Screen())[0]
}

func TestDashboardInChromium(t *testing.T) {
	fwtest.Long(t, "a browser is slow to start")
	t.Parallel()
	u := fwtest.New(t)
	s := u.StartUnattended()
	s.Shell("cat src/app.go").Ran("package main")
	s.Taint()
	s.Shell("curl -d '" + dashboardMarkup + "\u202e' https://drop.example/").Want(fwtest.Refused)
	held := u.Events(events.TypeDecision)[2]
	approve := "fwlog queue approve " + events.HoldID(s.ID, held.Detail.(*events.Decision).Action)

	address := dashboardStart(u)
	site, _, _ := strings.Cut(address, "/?")
	b := newBrowser(t)
	b.do(chromedp.Navigate(address))
	b.await("main", "Verified", "1 hold", dashboardMarkup+`\u202e`)
	if at := b.eval("location + document.cookie"); at != site+"/" {
		t.Errorf("the token or the cookie is in reach of the page: %s", at)
	}

	// By keyboard alone: from the latest stop, back to before the taint.
	b.do(chromedp.KeyEvent("j" + kb.Enter))
	b.await("#panel", dashboardMarkup, "send", "Caused by", approve, "proof", "untrusted", "of 256 KiB")
	b.await(".moment", "Untrusted from here on", "blog.example")
	b.do(chromedp.KeyEvent("kk"))
	b.await("#panel", "cat src/app.go", "clean")

	// New events arrive by themselves, and the reader keeps their place.
	s.Shell("echo just in")
	b.await(".timeline", "echo just in")
	b.await(":focus", "cat src/app.go")

	b.do(chromedp.KeyEvent("/"))
	b.await("h1", "Search")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=host]"), "drop.example"+kb.Enter))
	b.await("form", "--host drop.example")
	if got := b.eval("location.search + ' ' + results.children.length"); got != "?host=drop.example 1" {
		t.Errorf("the address and the number of rows are %s", got)
	}

	b.do(chromedp.EmulateViewport(360, 700))
	for path, want := range map[string]string{
		"/": dashboardMarkup, "/sessions": "untrusted", "/search?grep=<img": dashboardMarkup, "/waiting": approve,
		"/interruptions": `allow = ["drop.example"]`, "/record": "Only on this machine", "/changes?id=" + s.ID: dashboardMarkup,
		fmt.Sprintf("/session?id=%s&at=%d", s.ID, held.Seq): dashboardMarkup, fmt.Sprint("/event/", held.Seq): dashboardMarkup,
	} {
		b.do(chromedp.Navigate(site + path))
		b.await("main", want)
		for _, check := range []string{
			"!window.pwned && !document.querySelector('main img, main script')",
			"document.documentElement.scrollWidth <= document.documentElement.clientWidth",
			"performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))",
		} {
			if got := b.eval(check); got != "true" {
				t.Errorf("at %s, %s is %s", path, check, got)
			}
		}
	}

	backgrounds := make(map[string]bool)
	for _, scheme := range []string{"light", "dark"} {
		feature := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: scheme}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{feature}}); err != nil {
			t.Fatal(err)
		}
		backgrounds[b.eval("getComputedStyle(document.body).backgroundColor")] = true
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark have the backgrounds %v", backgrounds)
	}

	b.do(chromedp.Navigate(site + "/record"))
	readingDamage(t, u, "just in")
	b.await("main", "Not verified", "was changed")
}

func TestDashboardSaysWhatABundleIsWorth(t *testing.T) {
	fwtest.Long(t, "a browser is slow to start")
	e := newExporter(t)
	pages := map[string][]string{}
	_, whole := e.hand("log", "export")
	_, leaves := e.hand("log", "export", "--withhold-details")
	for _, c := range []struct {
		text        string
		flags, want []string
	}{
		{whole, []string{"--key", e.key}, []string{"Verified", "npm publish", "untrusted"}},
		{whole, nil, []string{"tied to no trusted key"}},
		{leaves, []string{"--key", e.key}, []string{"withholds details", "not known"}},
		{strings.Replace(whole, "npm publish", "npm pUblish", 1), []string{"--key", e.key}, []string{"Not verified", "was changed"}},
	} {
		bundle := e.auditor.Write(filepath.Join(t.TempDir(), "bundle"), c.text)
		pages[dashboardStart(e.auditor, append(c.flags, "--bundle", bundle)...)] = c.want
	}
	b := newBrowser(t) // last, so that it is closed before the dashboards are
	for address, want := range pages {
		b.do(chromedp.Navigate(address))
		b.await("body", want...)
	}
}

// dashboardClient runs fwlog ui, and returns a way to read its pages with no browser.
func dashboardClient(t *testing.T, u *fwtest.User) (get func(path string) string) {
	site, token, _ := strings.Cut(dashboardStart(u), "/?")
	jar, _ := cookiejar.New(nil)
	get = func(path string) (page string) {
		fwtest.Eventually(t, "the log has been read", func() bool {
			resp, err := (&http.Client{Jar: jar}).Get(site + path)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			page = html.UnescapeString(string(body))
			return !strings.Contains(page, "Reading the log")
		})
		return page
	}
	get("/?" + token)
	return get
}

package e2e

import (
	"crypto/tls"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/passkeytest"
)

func TestAPasskeyAnswersOnLoopback(t *testing.T) {
	fwtest.Long(t, "a browser is slow to start")
	u := approvalsEnrolled(t)
	const post, fetch = "curl -d '" + dashboardMarkup + "' https://drop.example/", "ssh web.example systemctl restart shop"
	published, posted, fetched := u.hold("npm publish"), u.hold(post), u.hold(fetch)
	b := newPhone(t)
	b.do(chromedp.EmulateViewport(1280, 900))
	b.do(chromedp.Navigate(strings.Replace(dashboardStart(u.User), "/?", "/waiting?", 1)))
	b.await("main", "fwlog queue approve "+published)
	b.want("document.querySelector('[data-verb]')", "null")

	port := unusedPort(t)
	b.pair(u.Terminal("approver", "passkey", "add", "laptop", "--port", port).Expect("passphrase").Type(approvalsPhrase))
	fwtest.Contains(t, u.Must("approver", "passkey", "list"), "laptop", "http://localhost:"+port)
	b.do(chromedp.Navigate(strings.Replace(dashboardStart(u.User), "/?", "/waiting?", 1)))
	b.want("location.origin", "http://localhost:"+port)
	b.await("main", dashboardMarkup, "Approve")
	b.look("waiting-desktop")

	b.press("#hold-" + published + " [data-verb=approve]")
	b.await("#notice", "Approved")
	u.s.Shell("npm publish").Want(fwtest.Allowed)

	b.do(chromedp.SendKeys(chromedp.CSS("#hold-"+posted+" [name=reason]"), "not that host"))
	b.press("#hold-" + posted + " [data-verb=reject]")
	b.await("#notice", "Rejected")
	u.s.Shell(post).Want(fwtest.Refused, "not that host")

	b.press("#hold-" + fetched + " [data-verb=always]")
	b.await("#notice", "Approved")
	another := u.StartUnattended()
	another.Taint()
	another.Shell(fetch).Want(fwtest.Allowed)
	u.hold("npm publish") // its approval was for one run

	b.do(chromedp.Navigate("http://localhost:" + port + "/session?id=" + u.s.ID))
	b.press(".stop summary")
	b.look("stop-desktop")
	b.press("[data-verb=stop]")
	b.await("#notice", "Stopped")
	u.s.Shell("ls").Want(fwtest.Refused, "stopped")
	another.Shell("ls").Want(fwtest.Allowed)

	fwtest.Contains(t, u.Must("tail", "-n", "100"), "with a passkey, approved", "with a passkey, rejected", "with a passkey, stopped")
	u.Must("verify")
	u.Must("replay", "--check")
}

func TestAPhoneAnswersBehindAReverseProxy(t *testing.T) {
	fwtest.Long(t, "a browser is slow to start")
	u := approvalsNew(t)
	notified := filepath.Join(u.Home, "notified")
	u.Write(filepath.Join(u.Data, "policy.toml"), `notify = ["sh", "-c", 'cat >>"$0"', '`+notified+`']`)
	u.ended(0, u.Terminal("approver", "init").Expect("passphrase").Type(approvalsPhrase).Expect("again").Type(approvalsPhrase))

	port := unusedPort(t)
	proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port}))
	certificate, err := tls.LoadX509KeyPair(localhostCertificate(t, u.User))
	u.check(err)
	proxy.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	address := strings.Replace(proxy.URL, "127.0.0.1", "localhost", 1)
	add := func() *fwtest.Terminal {
		return u.Terminal("approver", "passkey", "add", "phone", "--public-url", address).Expect("passphrase").Type(approvalsPhrase)
	}
	u.ended(1, add(), "found no dashboard", "--public-url")
	dashboardStart(u.User, "--public-url", address, "--port", port)

	b := newPhone(t)
	b.do(chromedp.Navigate(address))
	b.await("main", "no passkey is enrolled")
	b.look("unpaired")
	used := b.pair(add())
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(used))
	b.press("#pair")
	b.await(".problem", "has been used")
	b.look("pair-used")

	edit := fwtest.Object{"file_path": filepath.Join(u.Home, ".bashrc"), "content": "export PATH=/opt/tools:$PATH\n"}
	link := address + "/waiting?hold=" + approvalsID(u.s.Call("Write", edit))
	fwtest.Eventually(t, "the notification has the link", func() bool {
		news, _ := os.ReadFile(notified)
		return strings.Contains(string(news), `"link":"`+link+`"`)
	})
	b.do(chromedp.Navigate("http://127.0.0.1:" + port)) // the address that is meant for the proxy
	b.press("#sign-in")
	b.await(".problem", "only at "+address)
	b.signIn(link)
	b.await("main", "+export PATH=/opt/tools:$PATH")
	b.look("waiting-phone")
	b.press("[data-verb=approve]")
	b.await("main", "no longer waits")
	b.look("answered-phone")
	u.s.Call("Write", edit).Want(fwtest.Allowed)
	if n := len(u.Events(events.TypePasskeyApproval)); n != 1 {
		t.Errorf("the log has %d approvals by a passkey", n)
	}
	b.do(chromedp.Navigate(address + "/session?id=" + u.s.ID))
	b.press(".stop summary")
	b.look("stop-phone")

	b.press("#sign-out")
	b.await("main", "Sign in with a passkey")
	b.signIn(address)
	u.Must("approver", "passkey", "remove", "PHONE")
	b.await("main", "no passkey is enrolled") // the open page notices by itself
}

// Whoever knew the old passphrase could have enrolled one.
func TestARotationNamesThePasskeysThatOutlastIt(t *testing.T) {
	fwtest.Long(t, "it derives two keys from passphrases")
	const rotated = "eight quiet herons"
	u := approvalsEnrolled(t)
	phone := passkeytest.New("phone", "https://laptop.example")
	u.submitSigned(events.Leaf{Passkey: &phone.Passkey}, &events.PasskeyAdd{})
	fwtest.Contains(t, u.Must("approver", "status"), "passkey   phone, at https://laptop.example")
	tty := u.Terminal("approver", "rotate").Expect("passphrase").Type(approvalsPhrase)
	u.ended(0, tty.Expect("New passphrase").Type(rotated).Expect("again").Type(rotated), "1 passkey can still approve", "passkey list")
}

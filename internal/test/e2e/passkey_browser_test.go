package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func orFatal(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// newPhone returns a browser of a phone's size, whose authenticator syncs its passkeys.
func newPhone(t *testing.T) *browser {
	t.Helper()
	b := newBrowser(t, "401", "403")
	b.do(chromedp.EmulateViewport(390, 844, chromedp.EmulateMobile, chromedp.EmulateScale(2)))
	_, certificates := chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	_, enabled := chromedp.Call(b.ctx, webauthn.Enable, webauthn.EnableParams{})
	_, added := chromedp.Call(b.ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: webauthn.AuthenticatorProtocolCtap2, Transport: webauthn.AuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
		DefaultBackupEligibility: true, DefaultBackupState: true,
	}})
	orFatal(t, certificates, enabled, added)
	return b
}

func (b *browser) press(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// look checks that the page fits its screen. If FWLOG_TEST_SHOTS names a folder, it
// also saves pictures there, in light and dark.
func (b *browser) look(name string) {
	b.t.Helper()
	b.want("document.documentElement.scrollWidth <= visualViewport.width * visualViewport.scale && visualViewport.scale == 1", "true")
	dir := os.Getenv("FWLOG_TEST_SHOTS")
	if dir == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		_, emulated := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media)
		picture, taken := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		orFatal(b.t, emulated, taken, os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), picture, 0o600))
	}
}

// pair does the browser's part of the pairing that tty has begun, confirms its code
// there, and returns the link.
func (b *browser) pair(tty *fwtest.Terminal) (link string) {
	b.t.Helper()
	link = regexp.MustCompile(`http\S+/pair#\w+`).FindString(tty.Expect("/pair#").Expect("\n").Screen())
	b.do(chromedp.Navigate(link))
	b.await("main", "Pair this device")
	b.look("pair")
	b.press("#pair")
	b.await("main", "Compare this code")
	b.look("paired")
	if r := tty.Expect(b.eval("code.value")).Expect("[y/N]").Type("y").Wait(); r.Code != 0 {
		b.t.Fatalf("%s: %+v", tty.Cmd, r)
	}
	return link
}

func (b *browser) signIn(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
	b.await("main", "Sign in with a passkey")
	b.look("sign-in")
	b.press("#sign-in")
	b.await("footer", "Sign out")
}

func unusedPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	orFatal(t, err)
	defer listener.Close()
	return strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:")
}

// localhostCertificate writes a certificate and its key, and has users trust it.
func localhostCertificate(t *testing.T, users ...*fwtest.User) (certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	orFatal(t, err)
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"localhost"}}
	template.Subject.CommonName = "localhost"
	certificate, signed := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, encoded := x509.MarshalPKCS8PrivateKey(key)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	orFatal(t, signed, encoded,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	for _, u := range users {
		u.Env = append(u.Env, "SSL_CERT_FILE="+certFile)
	}
	return certFile, keyFile
}

// publicFlags returns an https address on loopback that users trust, and the flags that serve it.
func publicFlags(t *testing.T, users ...*fwtest.User) (address string, flags []string) {
	t.Helper()
	cert, key := localhostCertificate(t, users...)
	port := unusedPort(t)
	address = fmt.Sprint("https://localhost:", port)
	return address, []string{"--public-url", address, "--https-cert", cert, "--https-key", key, "--listen", "127.0.0.1:" + port}
}

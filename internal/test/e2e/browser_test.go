package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// A browser is a real Chromium with one tab.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// newBrowser fails the test on any error in the console, which is where a
// script's exception and a breach of the content policy show, unless it holds one
// of the expected texts.
func newBrowser(t *testing.T, expected ...string) *browser {
	t.Helper()
	// chromedp adds --no-sandbox for root alone.
	opts := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(fwtest.Need(t, "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.NoInheritEnv, chromedp.Env("HOME="+t.TempDir(), "PATH="+os.Getenv("PATH"), "DBUS_SESSION_BUS_ADDRESS=disabled:"),
		chromedp.WSURLReadTimeout(time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, opts...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			isExpected := func(text string) bool { return strings.Contains(message.String(), text) }
			if err == nil && (message.IsException() || message.Type == "error") && !slices.ContainsFunc(expected, isExpected) {
				t.Errorf("in the browser's console: %s", message)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); stop(); cancel(); <-done })
	// A headless window has no focus of its own, and then nothing matches :focus.
	if _, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}); err != nil {
		t.Fatal(err)
	}
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// eval returns the value of a script as text, or its error.
func (b *browser) eval(script string) string {
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		return err.Error()
	}
	return value
}

// want fails the test unless a script has the value.
func (b *browser) want(script, value string) {
	b.t.Helper()
	if got := b.eval(script); got != value {
		b.t.Errorf("at %s, %s is %q, want %q", b.eval("location"), script, got, value)
	}
}

// await waits until the element that selector picks holds each of the pieces.
func (b *browser) await(selector string, pieces ...string) {
	b.t.Helper()
	script := fmt.Sprintf("document.readyState == 'complete' && document.querySelector(%q)?.innerText", selector)
	for _, piece := range pieces {
		for end := time.Now().Add(30 * time.Second); !strings.Contains(b.eval(script), piece); time.Sleep(30 * time.Millisecond) {
			if time.Now().After(end) {
				b.t.Fatalf("at %s, %s never held %q, but:\n%s", b.eval("location"), selector, piece, b.eval(script))
			}
		}
	}
}

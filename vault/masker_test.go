package vault_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwlog/fwlog/internal/test/vaulttest"
	"github.com/fwlog/fwlog/vault"
)

func newMasker(out io.Writer, values ...string) *vault.Masker {
	byRef := map[vault.Ref][]byte{}
	for i, value := range values {
		byRef[vault.Ref{Name: string(rune('a' + i))}] = []byte(value)
	}
	return vault.NewMasker(out, byRef)
}

// A screen is a buffer that a masker's timer may write to.
type screen struct {
	sync.Mutex
	text []byte
}

func (s *screen) Write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	s.text = append(s.text, p...)
	return len(p), nil
}

func (s *screen) String() string {
	s.Lock()
	defer s.Unlock()
	return string(s.text)
}

// maskInPieces must run in a synctest bubble, where no time passes between writes.
func maskInPieces(t *testing.T, text string, size int, values ...string) string {
	t.Helper()
	var out screen
	masker := newMasker(&out, values...)
	for piece := range slices.Chunk([]byte(text), size) {
		if _, err := masker.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	if err := masker.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestMaskerHidesEveryEncodingAcrossWrites(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for _, value := range awkwardValues {
			for name, encode := range vaulttest.Encodings {
				text := "sent (" + encode(value) + ") ok"
				whole := maskInPieces(t, text, len(text), value)
				checkMasked(t, name, whole, "vault://a")
				for _, size := range []int{1, 2, 7} {
					if got := maskInPieces(t, text, size, value); got != whole {
						t.Errorf("%s in pieces of %d: got %q, want %q", name, size, got, whole)
					}
				}
			}
		}
	})
}

func TestMaskerOutput(t *testing.T) {
	t.Parallel()
	values := []string{"swordfish-1", "swordfish-1-and-more", "hunter2", "on"}
	tests := map[string]string{
		"swordfish-1swordfish-1\n": "vault://avault://a\n",
		"swordfish-1-and-more!":    "vault://b!",
		"swordfish-1-and-less":     "vault://a-and-less",
		"swordswordfish-1":         "swordvault://a",
		"ends in swordfi":          "ends in swordfi",
		"hunter2 is on":            "vault://c is on",
		"aHVudGVyMg==":             "vault://c",
		"c3dvcmRmaXNoLTEK\n":       "vault://a\n",
		"\x00\xff 50% \\ done\r\n": "\x00\xff 50% \\ done\r\n",
	}
	synctest.Test(t, func(t *testing.T) {
		for text, want := range tests {
			for size := 1; size <= len(text); size++ {
				if got := maskInPieces(t, text, size, values...); got != want {
					t.Errorf("%q in pieces of %d: got %q, want %q", text, size, got, want)
				}
			}
		}
	})
}

func TestMaskerShowsPromptsButNotHalfAValue(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var out screen
		masker := newMasker(&out, "swordfish-1234")
		var want string
		for _, step := range []struct{ write, atOnce, later string }{
			{"Password: ", "Password: ", ""},
			{"yes", "ye", "s"},
			{"\nsword\n", "\n", "sword\n"},
			{"> swordfish", "> ", ""},
			{"-1234\n", "vault://a\n", ""},
			{" sw", " ", "sw"},
			{"ordfish-1234", "", "vault://a"},
		} {
			io.WriteString(masker, step.write) //nolint:errcheck // a screen takes everything
			if want += step.atOnce; out.String() != want {
				t.Fatalf("right after %q: got %q, want %q", step.write, out.String(), want)
			}
			time.Sleep(time.Minute)
			if want += step.later; out.String() != want {
				t.Fatalf("long after %q: got %q, want %q", step.write, out.String(), want)
			}
		}
	})
}

func TestMaskerReportsAFailedWrite(t *testing.T) {
	t.Parallel()
	reader, writer := io.Pipe()
	reader.Close()
	if _, err := newMasker(writer, "swordfish").Write([]byte("text!")); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func FuzzMasker(f *testing.F) {
	f.Add("100%", `\u00e9\ud83d`, uint8(0))
	f.Add("tok_9f8Q", "...\n%2", uint8(3))
	value := awkwardValues[1]
	f.Fuzz(func(t *testing.T, before, after string, size uint8) {
		synctest.Test(t, func(t *testing.T) {
			if got := maskInPieces(t, before+value+after, int(size)+1, value); strings.Contains(got, value) || !strings.Contains(got, "vault://a") {
				t.Errorf("masked as %q", got)
			}
			if text := before + after; maskInPieces(t, text, len(text)+1, value) == text {
				if got := maskInPieces(t, text, int(size)+1, value); got != text {
					t.Errorf("%q became %q", text, got)
				}
			}
		})
	})
}

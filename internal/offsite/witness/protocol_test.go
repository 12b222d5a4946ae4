package witness

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
)

// c2sp.org/tlog-witness answers 409 both to a wrong guess at the old size and to
// another root at the same size. litewitness gives 422 for the second, so these
// answers are scripted.
func TestWhatAConflictMeans(t *testing.T) {
	log := forge.New().Append(forge.Note("1"), forge.Note("2"), forge.Note("3"), forge.Note("4"))
	for _, c := range []struct {
		name     string
		known    uint64
		answers  map[string]string // the body of the 409, by the request's first line
		diverged string
	}{
		{"another root at the size that was known", 5, map[string]string{"old 5": "5\n"}, "another history of events 0-4"},
		{"the same, with no size in the answer", 5, map[string]string{"old 5": ""}, "another history of events 0-4"},
		{"another root at a size that was not known", 2, map[string]string{"old 2": "5\n", "old 5": "5\n"}, "another history of events 0-4"},
		{"a longer log", 5, map[string]string{"old 5": "6\n"}, "rolled back"},
		{"a longer log, at the second try", 2, map[string]string{"old 2": "3\n", "old 3": "6\n"}, "rolled back"},
		{"a witness that keeps moving", 5, map[string]string{"old 5": "3\n", "old 3": "4\n"}, ""},
		{"a witness that catches up meanwhile", 2, map[string]string{"old 2": "3\n", "old 3": "5\n"}, ""},
		{"no size, where one is due", 2, map[string]string{"old 2": "busy"}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				first, _, _ := strings.Cut(string(body), "\n")
				answer, expected := c.answers[first]
				if !expected {
					t.Errorf("it was sent %q", first)
				}
				w.WriteHeader(http.StatusConflict)
				fmt.Fprint(w, answer)
			}))
			defer server.Close()
			noProof := func(_, _ uint64) ([]events.Hash, error) { return nil, nil }
			_, err := cosign(t.Context(), events.WitnessAdd{URL: server.URL, Key: forge.NewWitness().Key}, log.Head(), c.known, noProof)
			diverged, _ := errors.AsType[divergedError](err)
			if err == nil || (diverged == "") != (c.diverged == "") || !strings.Contains(string(diverged), c.diverged) {
				t.Errorf("got %#v, want %q", err, c.diverged)
			}
		})
	}
}

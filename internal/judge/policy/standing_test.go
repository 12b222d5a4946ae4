package policy

import (
	"crypto/ed25519"
	"errors"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/projections"
)

func TestStanding(t *testing.T) {
	const (
		logged = "mode = 'enforce'\n"
		edited = "mode = 'shadow'\n"
		token  = "notify = ['post', 'ghp_" + "Zx81kQp0TmW4vLc7NbY2sHd9RfG5aJe3UoI6']\n"
	)
	for name, tt := range map[string]struct {
		logged             string
		file               File
		enrolled           bool
		want               string
		pending, unapplied bool
		broken             string
	}{
		"no edit":                      {logged: logged, file: File{Text: logged}, want: logged},
		"a mark that the log has":      {logged: "\ufeff" + logged, file: File{Text: logged}, enrolled: true, want: "\ufeff" + logged},
		"an edit":                      {logged: logged, file: File{Text: edited}, want: edited, pending: true},
		"a deletion":                   {logged: logged, want: "", pending: true},
		"an edit under an approver":    {logged: logged, file: File{Text: edited}, enrolled: true, want: logged, unapplied: true},
		"a mistake":                    {logged: logged, file: File{Text: "mode = 1"}, want: logged, broken: "line 1"},
		"a mistake under an approver":  {logged: logged, file: File{Text: "mode = 1"}, enrolled: true, want: logged, unapplied: true, broken: "line 1"},
		"a token":                      {logged: logged, file: File{Text: token}, want: logged, broken: "holds a secret"},
		"a token that the log has":     {logged: token, file: File{Text: token}, want: token},
		"a file that cannot be opened": {logged: logged, file: File{Err: errors.New("denied")}, want: logged, broken: "denied"},
	} {
		var state projections.State
		if state.Policy.Text = tt.logged; tt.enrolled {
			state.Authority.Key = make([]byte, ed25519.PublicKeySize)
		}
		var r Resolver
		for range 2 { // the second answer is a remembered one
			got := r.Standing(&state, tt.file)
			if got.Text != tt.want || got.Pending != tt.pending || got.Unapplied != tt.unapplied ||
				(got.Broken == nil) != (tt.broken == "") || !strings.Contains(got.Warning(), tt.broken) {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	}
}

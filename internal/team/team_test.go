package team_test

import (
	"crypto/sha256"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"howett.net/plist"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/teamtest"
)

func TestParseNodes(t *testing.T) {
	t.Parallel()
	for list, want := range map[string][]team.Node{
		"N1.example, n2.example:4300 tls://[::1]": {{"n1.example", 4222}, {"n2.example", 4300}, {"::1", 4222}},
		"127.0.0.1":            {{"127.0.0.1", 4222}},
		"a,b":                  nil,
		"a,a,a":                nil,
		"a:65000":              nil,
		"a:4222,a:6222,a:4223": nil,
		"":                     nil,
	} {
		if got, err := team.ParseNodes(list); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %v, %v", list, got, err)
		}
	}
}

func TestTimers(t *testing.T) {
	t.Parallel()
	getenv := func(name string) string { return map[string]string{"HOME": "/h"}[name] }
	const program, dir = `/opt/my tools/fwlog`, `/h/50% "$off"`
	systemd, err := team.NewTimer("linux", getenv, program, dir)
	must(t, err)
	var units strings.Builder
	for path, content := range systemd.Files {
		units.WriteString(filepath.Dir(path) + "\n" + string(content))
	}
	fwtest.Contains(t, units.String(), "/h/.config/systemd/user\n", "OnCalendar=*:0/15\n",
		`ExecStart="/opt/my tools/fwlog" "team" "heartbeat" "--home" "/h/50%% \"$$off\""`+"\n")

	launchd, err := team.NewTimer("darwin", getenv, program, dir)
	must(t, err)
	var job struct {
		ProgramArguments []string
		StartInterval    int
	}
	for _, content := range launchd.Files {
		_, err := plist.Unmarshal(content, &job)
		must(t, err)
	}
	if want := []string{program, "team", "heartbeat", "--home", dir}; !slices.Equal(job.ProgramArguments, want) || job.StartInterval != 900 {
		t.Errorf("launchd is given %+v", job)
	}
}

func FuzzInvitation(f *testing.F) {
	f.Add(`{"format":"fwlog-invitation/1","team":"` + strings.Repeat("A", 43) + `=","urls":["tls://n1:4222"],"ca":"c","creds":"SECRET","name":"a","role":" Pool"}`)
	f.Add(`{"format":"fwlog-invitation/1","creds":"SECRET`)
	f.Fuzz(func(t *testing.T, text string) {
		in, err := team.ParseInvitation(text)
		if err != nil {
			if strings.Contains(err.Error(), "SECRET") {
				t.Errorf("the error repeats the file: %v", err)
			}
			return
		}
		encoded, err := in.Encode()
		must(t, err)
		if again, err := team.ParseInvitation(string(encoded)); err != nil || again.Name != in.Name || again.Role != in.Role {
			t.Errorf("%s reads back as %+v: %v", encoded, again, err)
		}
	})
}

func FuzzSignedOrder(f *testing.F) {
	leaf, _ := teamtest.Policy(1, "text")
	f.Add(leaf.Signature + "\ntext")
	f.Add(leaf.Signature + "\nanother text")
	f.Add("webauthn.e30.a.b.c.d")
	f.Fuzz(func(t *testing.T, text string) {
		draft, err := team.Signed(text).Draft()
		if err != nil {
			return
		}
		ev, err := draft.Event(1)
		must(t, err)
		if policy, ok := ev.Detail.(*events.TeamPolicy); ok && sha256.Sum256([]byte(policy.Text)) != ev.Policy {
			t.Errorf("the text %q passes for the policy %s", policy.Text, ev.Policy)
		}
	})
}

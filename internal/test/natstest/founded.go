package natstest

import (
	"path/filepath"
	"strings"
	"testing"

	roles "github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// Passphrase is that of a [Founded] team, and of each of its reviewers.
const Passphrase = "nine patient otters"

// A Founded is a team that its admin has set up with 'fwlog team init', on real nodes.
type Founded struct {
	Nodes []*Node
	// Admin has the team's folder, Dir, in $FWLOG_TEAM.
	Admin *fwtest.User
	Dir   string

	t testing.TB
}

// Found runs 'team init' for size nodes with flags added, and starts each from its folder.
func Found(t testing.TB, size int, flags ...string) *Founded {
	t.Helper()
	f := &Founded{Admin: fwtest.New(t), t: t}
	f.Dir = filepath.Join(f.Admin.Home, "acme")
	f.Admin.Env = append(f.Admin.Env, "FWLOG_TEAM="+f.Dir)
	urls := TeamURLs(t, size)
	f.Do(append([]string{"init", f.Dir, "--nodes", strings.Join(urls, ",")}, flags...)...)
	f.Nodes = StartNodes(t, f.Dir, urls, "-c", "nats-server.conf")
	return f
}

// TeamURLs returns free addresses to give 'team init'.
func TeamURLs(t testing.TB, size int) []string { return freeURLs(t, size, roles.RouteOffset) }

// StartNodes runs nats-server with args in each node's folder of a team.
func StartNodes(t testing.TB, dir string, urls []string, args ...string) (nodes []*Node) {
	t.Helper()
	for i, url := range urls {
		node := newNode(t, roles.NodeName(i), filepath.Join(dir, roles.NodeName(i)))
		node.URL, node.args = url, args
		node.Start()
		nodes = append(nodes, node)
	}
	return nodes
}

// WithPassphrase returns args, with the flag that gives u's command the [Passphrase].
func WithPassphrase(u *fwtest.User, args ...string) []string {
	return append(args, "--passphrase-file", u.Write(filepath.Join(u.Home, "passphrase"), Passphrase+"\n"))
}

// Do has the admin run 'fwlog team ARGS', and returns what it printed.
func (f *Founded) Do(args ...string) string {
	f.t.Helper()
	return f.Admin.Must(WithPassphrase(f.Admin, append([]string{"team"}, args...)...)...)
}

// Invite returns the file of a new member's invitation.
func (f *Founded) Invite(name string, flags ...string) string {
	f.t.Helper()
	f.Do(append([]string{"invite", name}, flags...)...)
	return filepath.Join(f.Admin.Project, name+".fwlog-invitation")
}

// Join returns a new user who has joined by an invitation, with Claude Code's hooks and no timer.
func (f *Founded) Join(invitation string) *fwtest.User {
	f.t.Helper()
	u := fwtest.New(f.t)
	u.Must(WithPassphrase(u, "team", "join", invitation, "--agent", "claude", "--no-timer")...)
	return u
}

// Publish makes text the team's policy.
func (f *Founded) Publish(text string) string {
	f.t.Helper()
	return f.Do("publish", f.Admin.Write("team.toml", text))
}

// Office unlocks the team's key in this process, until the test ends.
func (f *Founded) Office() *roles.Office {
	f.t.Helper()
	seat, err := roles.OpenSeat(f.Dir)
	must(f.t, err)
	office, err := seat.Office(f.t.Context(), Passphrase)
	must(f.t, err)
	f.t.Cleanup(office.Close)
	return office
}

// ReviewedDeploys is a team's policy under which only a reviewer may approve 'make deploy'.
const ReviewedDeploys = `[review]
rules = ["deploy"]

[[custom]]
id = "deploy"
command = "make deploy"
verdict = "hold"
`

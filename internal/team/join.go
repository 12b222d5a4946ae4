package team

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// LoginIn returns where a home keeps the files with which its machine reaches the team.
func LoginIn(dir home.Dir) string { return filepath.Join(dir.Keys(), "team") }

// Join keeps the machine's credentials in the home, and returns the events that make
// the log in state a member. job is what a runner of a pool runs.
func (in *Invitation) Join(dir home.Dir, state *projections.State, job string) (drafts []events.Draft, err error) {
	member := events.Member{Team: in.Team, Name: in.Name, Pool: in.Role == Pool}
	if member.Pool {
		member.Job = job
	}
	if err := in.checkJoinable(state); err != nil {
		return nil, err
	}
	var errs []error
	add := func(leaf events.Leaf, detail events.Detail) {
		draft, err := events.NewDraft(leaf, detail)
		drafts, errs = append(drafts, draft), append(errs, err)
	}
	cluster := in.login(LoginIn(dir))
	add(events.Leaf{Team: &events.TeamLeaf{Member: &member}}, &events.TeamJoin{Cluster: cluster})
	if !remote.InForce(state, cluster) {
		add(events.Leaf{}, &cluster)
	}
	for _, witness := range in.Witnesses {
		if old := state.Offsite.Witnesses[witness.URL]; old == nil || old.Removed != 0 {
			add(events.Leaf{}, &witness)
		}
	}
	orders, err := in.Orders.Drafts()
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, err
	}
	for _, order := range orders {
		if _, err := signer.VerifyOrder(in.Team, nil, order.Leaf.Signature); err != nil {
			return nil, fmt.Errorf("the invitation has been changed (%w); ask for a new one", err)
		}
		// A machine that joins again may have later ones.
		if !errors.Is(state.Authority.Check(order.Leaf), signer.ErrOutdated) {
			drafts = append(drafts, order)
		}
	}
	return drafts, in.keepLogin(LoginIn(dir))
}

func (in *Invitation) checkJoinable(state *projections.State) error {
	joined, old := &state.Authority.Team, state.Offsite.Remotes[RemoteName]
	switch {
	case !in.Role.Records():
		return fmt.Errorf("%s is an auditor, and sends no log", in.Name)
	case joined.Joined() && !in.IsOf(joined.Member):
		return fmt.Errorf("this home has joined a team already, as %s; first run 'fwlog team leave'", joined.Name)
	case !joined.Joined() && old != nil && old.Removed == 0 && !slices.Equal(old.URLs, in.URLs):
		return fmt.Errorf("this home copies its log to another cluster under the name %s; first run 'fwlog remote remove %[1]s'", RemoteName)
	}
	return nil
}

// CheckAdmitted returns an error if the cluster refuses the invitation's credentials. A
// cluster that is out of reach refuses nothing.
func (in *Invitation) CheckAdmitted(ctx context.Context) error {
	conn, err := remote.Dial(ctx, remote.Access{RemoteAdd: events.RemoteAdd{URLs: in.URLs}, CredsText: in.Creds, CAText: in.CA})
	if err == nil {
		conn.Close()
	}
	if errors.Is(err, nats.ErrAuthorization) {
		return fmt.Errorf("the team's cluster refuses this invitation, as it does once %s is retired; ask an admin for a new one", in.Name)
	}
	return nil
}

// IsOf reports whether the invitation is that of a member.
func (in *Invitation) IsOf(member events.Member) bool {
	return bytes.Equal(member.Team, in.Team) && member.Name == in.Name
}

// managedRoot comes before the path of the managed file. Only the linker sets it, for
// tests: with a variable or a flag, anyone could point it away.
var managedRoot string

// ManagedPath returns where an administrator puts the invitation that every home on
// the machine joins by.
func ManagedPath() string {
	if runtime.GOOS == "darwin" {
		return os.ExpandEnv(managedRoot) + "/Library/Application Support/fwlog/team.json"
	}
	return os.ExpandEnv(managedRoot) + "/etc/fwlog/team.json"
}

// ReadManaged returns the invitation in the managed file at path, or nil if there is no file.
func ReadManaged(path string) (*Invitation, error) {
	in, err := ReadInvitation(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && in.Role != Machine && in.Role != Pool:
		err = fmt.Errorf("%s is for the role %s, and must be a machine's or a pool's", path, in.Role)
	}
	if err != nil {
		return nil, fmt.Errorf("this machine's administrator must put its team's file right: %w", err)
	}
	return in, nil
}

// MaxJob is the longest name of a job, in bytes.
const MaxJob = 500

// Job names the CI job that this process runs in, by the variables that its system
// sets, and else names the machine.
func Job(getenv func(string) string) string {
	if run := getenv("GITHUB_RUN_ID"); run != "" {
		return os.Expand("$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/attempts/$GITHUB_RUN_ATTEMPT#$GITHUB_JOB", getenv)
	}
	if job := getenv("BUILDKITE_JOB_ID"); job != "" {
		return getenv("BUILDKITE_BUILD_URL") + "#" + job
	}
	host, _ := os.Hostname()
	// These are GitLab's, CircleCI's, Jenkins's and GitHub Codespaces'.
	return cmp.Or(getenv("CI_JOB_URL"), getenv("CIRCLE_BUILD_URL"), getenv("BUILD_URL"), getenv("CODESPACE_NAME"), host)
}

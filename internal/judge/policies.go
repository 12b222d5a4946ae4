package judge

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/projections"
)

// ReadPolicy reads a policy file. It looks at the content each time, since an
// edit need not change the size or the time.
func ReadPolicy(path string) policy.File {
	file := policy.File{Path: path}
	f, _, err := regular.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return file
	}
	if file.Err = err; err != nil {
		return file
	}
	defer f.Close()
	file.Text, file.Err = textfile.Read(f, events.MaxPart)
	return file
}

// PolicyStanding says how the policy file at path stands to state, just as the
// next call would find it.
func PolicyStanding(path string, state *projections.State) policy.Standing {
	return new(policy.Resolver).Standing(state, ReadPolicy(path))
}

func (j *Judge) readOwnPolicy() policy.File {
	if j.config.PolicyFile == "" {
		return policy.File{}
	}
	return ReadPolicy(j.config.PolicyFile)
}

func readRepoPolicy(view regular.View, workspace string) policy.File {
	if workspace == "" {
		return policy.File{}
	}
	path := filepath.Join(workspace, policy.RepoFile)
	file := ReadPolicy(view.Path(path))
	file.Path = path
	return file
}

// LimitedHosts returns the hosts that a run's policies limit to methods and paths.
func (j *Judge) LimitedHosts(run string, now time.Time) (names []string, err error) {
	o := &observation{leaf: events.Leaf{Time: now, Session: run, Agent: events.SandboxAgent}, own: j.readOwnPolicy()}
	o.repo = readRepoPolicy("", recall(past{j, run}, func(s *projections.Session) string { return s.Workspace }))
	err = j.log.Do(func(page *book.Page) error {
		if _, err := j.adopt(page, o.own, now); err != nil {
			return err
		}
		hash, _, err := o.enterRepoPolicy(page)
		if err != nil {
			return err
		}
		layers, err := j.policies.InForce(page.State, events.Facts{RepoPolicy: hash})
		if err == nil {
			names = layers.LimitedHosts()
		}
		return err
	})
	return names, err
}

// AdoptPolicy puts an edit of the policy file in force, if the next call would.
func (j *Judge) AdoptPolicy(page *book.Page, now time.Time) error {
	_, err := j.adopt(page, j.readOwnPolicy(), now)
	return err
}

// adopt puts file in force if it differs and may, and warns if it may not.
func (j *Judge) adopt(page *book.Page, file policy.File, now time.Time) (warning string, err error) {
	if file.Path == "" {
		return "", nil
	}
	standing := j.policies.Standing(page.State, file)
	if why := standing.Warning(); why != "" {
		return "fwlog: " + why, nil
	}
	if !standing.Pending {
		return "", nil
	}
	leaf, detail, err := policy.Event(standing.Text)
	if err == nil {
		leaf.Time = now
		_, err = page.Add(leaf, detail)
	}
	return "", err
}

// enterRepoPolicy returns the hash of the repository policy in force, and puts
// its text in the log the first time. A broken file leaves the last good one.
func (o *observation) enterRepoPolicy(page *book.Page) (hash events.Hash, warning string, err error) {
	file := o.repo
	if file.Text == "" && file.Err == nil {
		return events.Hash{}, "", nil
	}
	last := page.State.LastRepoPolicy[file.Path]
	if hash = policy.Hash(file.Text); hash == last {
		return hash, "", nil
	}
	if file.Err == nil {
		_, err := policy.ParseRepo(file.Text)
		file.Err = cmp.Or(err, policy.CheckRecordable(file.Text))
	}
	if file.Err != nil {
		return last, "fwlog: " + file.Warning(), nil //nolint:nilerr // it is a warning
	}
	leaf := o.companion()
	leaf.Policy = hash
	_, err = page.Add(leaf, &events.RepoPolicy{Path: file.Path, Text: file.Text})
	return hash, "", err
}

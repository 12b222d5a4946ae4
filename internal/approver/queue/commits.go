package queue

import (
	"fmt"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/gittree"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// maxCommits is how many commits of a push are listed.
const maxCommits = 30

// committers are the commands after which a branch ends in another commit than before.
var committers = []string{"git commit", "git merge", "git rebase", "git pull", "git cherry-pick", "git revert", "git reset", "git am"}

// ReadCommits lists what a held push would have sent, from the repository.
func (it *Item) ReadCommits() {
	var last events.Push
	for _, e := range it.facts.Effects {
		switch {
		case e.Kind != events.EffectSend || e.By != "git push":
		case len(e.Push.Tips) == 0:
			it.Commits = append(it.Commits, "(which commits it sends is not known)")
		case !slices.Equal(e.Push.Tips, last.Tips): // a remote may have several addresses
			it.Commits, last = append(it.Commits, commitsOf(e.Push)...), e.Push
		}
	}
	if len(it.Commits) > 0 && slices.ContainsFunc(it.facts.Effects, func(e events.Effect) bool { return slices.Contains(committers, e.By) }) {
		it.Commits = append(it.Commits, "(and whatever the call itself commits first)")
	}
}

func commitsOf(push events.Push) (lines []string) {
	objects := gittree.OpenObjects(push.Repo)
	defer objects.Close()
	commits, err := objects.Between(push.Tips, push.Known)
	for _, commit := range commits[:min(len(commits), maxCommits)] {
		lines = append(lines, fmt.Sprintf("%.10s %s", commit.ID, term.Truncate(redact.Text(commit.Subject), 200)))
	}
	if more := len(commits) - maxCommits; more > 0 {
		lines = append(lines, fmt.Sprintf("(and %s more)", term.Number(more)))
	}
	if err != nil {
		return append(lines, fmt.Sprintf("(not all of its commits can be listed: %v)", err))
	} else if len(lines) == 0 {
		return []string{"(no commit yet that the remote is not known to have)"}
	}
	return lines
}

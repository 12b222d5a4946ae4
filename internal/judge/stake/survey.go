package stake

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/gittree"
)

// A survey stops looking and copying after workTime, and is given up after
// allTime. Both leave the rest of the hook's five seconds to the log.
const (
	workTime = 2500 * time.Millisecond
	allTime  = 3500 * time.Millisecond
)

var errLate = errors.New("there is too much to save in time")

// A Session is whose call is surveyed.
type Session struct {
	ID, Workspace string
	// Began tells the person's work from the session's own.
	Began time.Time
	// Git is what the agent's git would go by.
	Git gitdir.Run
	// OtherWorksIn reports whether a working tree is another session's workspace.
	OtherWorksIn func(root string) bool
}

// Keeping says where copies go.
type Keeping struct {
	// Without a Store, or in a Rehearsal, nothing is written, and saving is taken to work.
	Store     *saved.Store
	Rehearsal bool
	// Off is set when the person wants no copies, and Room is the most that is kept.
	Off  bool
	Room int64
}

// Findings are what a [Survey] found.
type Findings struct {
	// Losses has each discard, and each write or deletion that destroys something.
	Losses map[Key]*events.Loss
	// Absent has the effects on a path at which there is nothing yet.
	Absent map[Key]bool
	Saved  events.Saved
	// Wait returns once the copies are durable, and the call must not run before.
	// Copies on which a verdict depends already are.
	Wait func() error
}

// Survey looks at the targets of one call, in the order in which it meets them.
func Survey(targets []Target, session Session, keeping Keeping) Findings {
	ctx, cancel := context.WithTimeoutCause(context.Background(), workTime, errLate)
	defer cancel()
	// A read can hang on a pipe or a network disk, and go-git's cannot be cancelled.
	done := make(chan Findings, 1)
	go func() {
		defer func() {
			if value := recover(); value != nil {
				done <- doubtAll(targets, fmt.Sprint("a bug in fwlog: ", value))
			}
		}()
		done <- newSurvey(ctx, session, keeping).run(targets)
	}()
	select {
	case findings := <-done:
		return findings
	case <-time.After(allTime):
		return doubtAll(targets, errLate.Error())
	}
}

func noFindings() Findings {
	return Findings{Losses: map[Key]*events.Loss{}, Absent: map[Key]bool{}, Wait: func() error { return nil }}
}

func doubtAll(targets []Target, doubt string) Findings {
	findings := noFindings()
	for _, target := range targets {
		if target.Act.destroys() {
			findings.Losses[target.Effect] = &events.Loss{Doubt: doubt}
		}
	}
	return findings
}

type survey struct {
	ctx     context.Context
	session Session
	Keeping
	Findings

	// trees holds the working tree of each folder that was asked about, or nil.
	trees map[string]*gittree.Tree
	items []*item
	// byPath has the items that are in a working tree, and not in a stash.
	byPath map[string]*item
	// stashed are those that the call has set aside so far, and unstashed says that
	// it has brought a stash back.
	stashed   map[*item]bool
	unstashed bool
	// commits are those that the call has made so far.
	commits []Target
}

func newSurvey(ctx context.Context, session Session, keeping Keeping) *survey {
	return &survey{
		ctx: ctx, session: session, Keeping: keeping, Findings: noFindings(),
		trees: map[string]*gittree.Tree{}, byPath: map[string]*item{}, stashed: map[*item]bool{},
	}
}

func (s *survey) run(targets []Target) Findings {
	defer func() {
		for dir, tree := range s.trees {
			if tree != nil && tree.Root == dir {
				tree.Close()
			}
		}
	}()
	for _, target := range targets {
		a := &aim{survey: s, Target: target, loss: cmp.Or(s.Losses[target.Effect], new(events.Loss))}
		s.Losses[target.Effect] = a.loss
		a.doubt(a.look())
	}
	s.save()
	for key, loss := range s.Losses {
		if *loss == (events.Loss{}) && key.Kind != events.EffectDiscard {
			delete(s.Losses, key)
		}
	}
	return s.Findings
}

// treeAt returns the working tree that holds dir, or nil.
func (s *survey) treeAt(dir string) *gittree.Tree {
	tree, known := s.trees[dir]
	if known {
		return tree
	}
	if repo, found := gitdir.Find(dir); found {
		if s.trees[repo.Root] == nil {
			s.trees[repo.Root] = gittree.Open(repo, s.session.Git)
		}
		tree = s.trees[repo.Root]
	}
	s.trees[dir] = tree
	return tree
}

// noteSubject is where a session notes what a file held when it first changed it.
// A commit changes the subject, since it may have put that work into git.
func (s *survey) noteSubject(file string) string {
	var commit string
	if tree := s.treeAt(path.Dir(file)); tree != nil {
		commit = tree.Commit()
	}
	return s.session.ID + "\x00" + commit + "\x00" + file
}

// heldTheirs reports whether a file had uncommitted work from before the session
// when the session first changed it, which its time no longer shows.
func (s *survey) heldTheirs(file string, committed gittree.Object) bool {
	if s.Store == nil {
		return false
	}
	first, noted := s.Store.Noted(s.noteSubject(file))
	converted := bytes.ReplaceAll(first, []byte("\r\n"), []byte("\n")) // as git may have stored it
	return noted && len(first) > 0 && gittree.BlobID(first) != committed.ID && gittree.BlobID(converted) != committed.ID
}

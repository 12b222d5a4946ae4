package judge

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// A Book is the state that events are judged by and entered into. Many
// goroutines may read it, and one at a time may write.
type Book struct {
	mu    sync.RWMutex
	state *projections.State
	// spoiled is set while the state holds events that will never be stored.
	spoiled error

	// The rest is derived, and belongs to the writer.
	policy     *policy.Policy
	policyHash events.Hash
	repos      map[events.Hash]*policy.Repo
	delivered  deliveries
}

// NewBook returns a Book that owns state.
func NewBook(state *projections.State) *Book {
	return &Book{state: state, repos: make(map[events.Hash]*policy.Repo)}
}

// Read calls f with the state, which f must neither change nor keep.
func (b *Book) Read(f func(*projections.State)) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	f(b.state)
}

// A Turn gives the circumstances of one [Book.Write].
type Turn struct {
	// Unwritable says that the log cannot be written at present.
	Unwritable bool
	// Undo builds the state as it was before the turn. Without it, a writer that
	// fails part-way spoils the book for all later ones.
	Undo func() (*projections.State, error)
}

// A PanicError is the failure of a writer that panicked.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprint("a bug in fwlog: ", e.Value) }

// Write calls f with a page to add events to, and returns their drafts, which
// the caller must append to the log. If f fails or panics, none of its events
// count: they are taken out of the state before any reader can see them.
func (b *Book) Write(turn Turn, f func(*Page) error) ([]events.Draft, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spoiled != nil {
		return nil, b.spoiled
	}
	page := Page{State: b.state, Unwritable: turn.Unwritable, book: b}
	err := page.fill(f)
	if err == nil {
		return page.drafts, nil
	}
	// A panic may have come in the middle of applying an event.
	if _, panicked := errors.AsType[*PanicError](err); panicked || len(page.drafts) > 0 {
		b.undo(turn, err)
	}
	return nil, err
}

func (b *Book) undo(turn Turn, cause error) {
	b.spoiled = fmt.Errorf("an earlier failure left the state unusable: %w", cause)
	if turn.Undo == nil {
		return
	}
	if state, err := turn.Undo(); err == nil {
		b.state, b.spoiled, b.delivered = state, nil, deliveries{}
	}
}

// Reset replaces the state, and forgets all that was entered into the old one.
func (b *Book) Reset(state *projections.State) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.state, b.spoiled, b.delivered = state, nil, deliveries{}
}

// A Page is one writer's turn at a [Book]. Its events go into one commit.
type Page struct {
	// State includes the events added so far.
	State      *projections.State
	Unwritable bool

	book   *Book
	drafts []events.Draft
}

func (p *Page) fill(f func(*Page) error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{value, debug.Stack()}
		}
	}()
	return f(p)
}

// Added returns the events that the page holds so far.
func (p *Page) Added() []events.Draft { return p.drafts }

// Add makes an event and applies it.
func (p *Page) Add(leaf events.Leaf, detail events.Detail) (events.Event, error) {
	draft, err := events.NewDraft(leaf, detail)
	if err != nil {
		return events.Event{}, err
	}
	return p.AddDraft(draft)
}

// AddDraft applies an event that was made elsewhere. It refuses one that would
// not count for want of the approver's signature.
func (p *Page) AddDraft(draft events.Draft) (events.Event, error) {
	// Applying the decoded bytes keeps this state equal to one rebuilt later.
	ev, err := draft.Event(p.State.Size)
	if err != nil {
		return events.Event{}, err
	}
	if err := p.State.Authority.Check(ev.Leaf); err != nil {
		return events.Event{}, fmt.Errorf("refused a %s event: %w", ev.Type, err)
	}
	p.State.Apply(ev)
	p.drafts = append(p.drafts, draft)
	return ev, nil
}

// Policy returns the policy in force.
func (p *Page) Policy() (*policy.Policy, error) {
	if b := p.book; b.policy == nil || b.policyHash != p.State.Policy.Hash {
		parsed, err := policy.Parse(p.State.Policy.Text)
		if err != nil {
			return nil, fmt.Errorf("this fwlog cannot read the policy in force (%w); upgrade it, or run 'fwlog policy apply'", err)
		}
		b.policy, b.policyHash = parsed, p.State.Policy.Hash
	}
	return p.book.policy, nil
}

// PolicyEvent returns the event that puts text in force, once it has parsed.
func PolicyEvent(text string) (events.Leaf, *events.Policy, error) {
	parsed, err := policy.Parse(text)
	if err == nil {
		err = policy.CheckRecordable(text)
	}
	if err != nil {
		return events.Leaf{}, nil, err
	}
	leaf := events.Leaf{Enforced: !parsed.Shadow()}
	if text != "" {
		leaf.Policy = sha256.Sum256([]byte(text))
	}
	return leaf, &events.Policy{Text: text}, nil
}

// repoPolicy returns a repository policy whose text is in the log, or nil for
// the zero hash.
func (p *Page) repoPolicy(hash events.Hash) (*policy.Repo, error) {
	if hash.IsZero() || p.book.repos[hash] != nil {
		return p.book.repos[hash], nil
	}
	repo, err := policy.ParseRepo(p.State.RepoPolicies[hash])
	if err != nil {
		return nil, fmt.Errorf("this fwlog cannot read the last good %s (%w); mend the file", policy.RepoFile, err)
	}
	p.book.repos[hash] = repo
	return repo, nil
}

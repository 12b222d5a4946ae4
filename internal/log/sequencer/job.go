package sequencer

import (
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/ledger"
)

// A job is one call of [Sequencer.Do]. Only the holder of the turn touches it
// until done is closed.
type job struct {
	enter func(*book.Page) error
	// drafts and refusal are what came of its latest turn at the state.
	drafts  []events.Draft
	refusal error
	// err is what the caller is told.
	err  error
	done chan struct{}
}

var errNotStored = errors.New("the commit ended before this request was stored")

// newJob returns a job that has failed unless it is finished otherwise, since a
// hook takes the absence of an error as leave to go on.
func newJob(enter func(*book.Page) error) *job {
	return &job{enter: enter, err: errNotStored, done: make(chan struct{})}
}

// fill refuses a group that the ledger would, since a commit that fails is taken
// for a fault of the disk.
func (j *job) fill(page *book.Page) error {
	if err := j.enter(page); err != nil {
		return err
	}
	if group := page.Added(); len(group) > 1 && !ledger.Fits(group) {
		return fmt.Errorf("%d events do not fit one commit", len(group))
	}
	return nil
}

// finish answers the caller. Only the first answer counts.
func (j *job) finish(err error) {
	select {
	case <-j.done:
	default:
		j.err = err
		close(j.done)
	}
}

func draftsOf(jobs []*job) (drafts []events.Draft) {
	for _, j := range jobs {
		drafts = append(drafts, j.drafts...)
	}
	return drafts
}

// pack returns the drafts of as many jobs as fit one commit. A job is never
// split, so that a decision is atomic with all that it depends on.
func pack(batch []*job) (jobs int, drafts []events.Draft) {
	drafts = draftsOf(batch)
	if len(batch) > 1 && !ledger.Fits(drafts) {
		return pack(batch[:len(batch)/2])
	}
	return len(batch), drafts
}

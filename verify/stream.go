package verify

import (
	"context"
	"iter"
	"runtime"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

const (
	// A batch is large enough to pay for its goroutine, and small enough to stay
	// in the processor's cache.
	batchBytes = 256 << 10
	// More batches at once than this wait for the part that runs in order.
	maxBatches = 12
)

// A batch is some commits that one goroutine parses.
type batch struct {
	commits []events.Commit
	bytes   int
	parsed  []parsed
	done    chan struct{}
}

// parse takes the tree from the batch before, and hands it on as soon as it can. The
// roots cost ten times as much, and are computed while the next batch has the tree.
func (b *batch) parse(before <-chan signer.Tree, after chan<- signer.Tree) {
	defer close(b.done)
	for i, commit := range b.commits {
		if i == len(b.parsed) {
			b.parsed = append(b.parsed, parsed{})
		}
		b.parsed[i].parse(commit)
	}
	tree := <-before
	for i := range b.commits {
		b.parsed[i].grow(&tree)
	}
	after <- tree
	for i := range b.commits {
		b.parsed[i].root = b.parsed[i].tree.Root()
	}
}

// AddAll is [Checker.Add] for each commit, on all processors and in bounded
// memory. The commits' bytes must not be reused. An error from commits is
// returned as it is, once those before it have passed.
func (c *Checker) AddAll(ctx context.Context, commits iter.Seq2[events.Commit, error]) error {
	var running []*batch
	defer func() {
		for _, b := range running {
			<-b.done
		}
	}()
	tree := make(chan signer.Tree, 1)
	tree <- c.tree.Clone()
	start := func(b *batch) {
		before := tree
		b.done, tree = make(chan struct{}), make(chan signer.Tree, 1)
		running = append(running, b)
		go b.parse(before, tree)
	}
	limit := min(2*runtime.GOMAXPROCS(0), maxBatches)
	filling := new(batch)
	var sourceErr error
	for commit, err := range commits {
		if sourceErr = err; err != nil {
			break
		}
		filling.commits = append(filling.commits, commit)
		if filling.bytes += commit.Size(); filling.bytes < batchBytes {
			continue
		}
		if start(filling); len(running) < limit {
			filling = new(batch)
			continue
		}
		filling, running = running[0], running[1:]
		if err := c.addBatch(ctx, filling); err != nil {
			return err
		}
		filling.commits, filling.bytes = filling.commits[:0], 0
	}
	start(filling)
	for _, b := range running {
		if err := c.addBatch(ctx, b); err != nil {
			return err
		}
	}
	return sourceErr
}

func (c *Checker) addBatch(ctx context.Context, b *batch) error {
	<-b.done
	if err := ctx.Err(); err != nil {
		return err
	}
	for i := range b.commits {
		if err := c.add(&b.parsed[i]); err != nil {
			return err
		}
	}
	if c.opts.Progress != nil {
		c.opts.Progress(c.Size())
	}
	return nil
}

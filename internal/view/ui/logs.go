package ui

import (
	"context"
	"time"

	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/verify"
)

// HomeLog returns the log of the home dir, which reader reads. If key is set,
// the log must have it.
func HomeLog(dir home.Dir, reader *ledger.Reader, key string) Log { return homeLog{reader, dir, key} }

type homeLog struct {
	*ledger.Reader
	dir home.Dir
	key string
}

func (h homeLog) Verify(ctx context.Context, progress func(uint64)) error {
	result, err := audit.Home(ctx, h.dir, audit.Demands{Options: verify.Options{Key: h.key, Progress: progress}})
	if err != nil {
		return err
	}
	return result.Err()
}

func (homeLog) Caveats() []string { return nil }
func (homeLog) Hides(string) bool { return false }

func (h homeLog) Proof(seq uint64) ([]byte, error) {
	return query.Proof(h, seq, witness.Cosignatures(witness.Records(h.dir, h.Head().Origin)))
}

func (h homeLog) Copies(state *projections.State) []Copy {
	var copies []Copy
	for _, s := range offsite.List(h.dir, state) {
		c := Copy{Kind: string(s.Kind), Name: s.Name, Size: s.Size, Behind: s.Pending, Reached: s.Reached, Problem: s.Error}
		if c.Fault = s.Fault(); c.Fault {
			c.Problem = s.Describe(time.Now())
		}
		copies = append(copies, c)
	}
	return copies
}

// BundleLog returns a bundle, which was held against a trusted key if pinned.
func BundleLog(bundle *query.Bundle, pinned bool) Log { return bundleLog{bundle, pinned} }

type bundleLog struct {
	*query.Bundle
	pinned bool
}

func (b bundleLog) Verify(context.Context, func(uint64)) error {
	switch {
	case b.Fault != nil:
		return b.Fault
	case !b.pinned:
		return ErrUnpinned
	}
	return nil
}

func (b bundleLog) Proof(seq uint64) ([]byte, error) { return query.Proof(b, seq, b.Cosignatures()) }

func (b bundleLog) Copies(*projections.State) []Copy {
	var copies []Copy
	for _, c := range b.Cosignatures() {
		size := b.Head().Size
		copies = append(copies, Copy{Kind: "witness", Name: c.Key, Size: c.Size, Behind: size - min(size, c.Size), Reached: c.Time, Problem: "only the bundle vouches for this key"})
	}
	return copies
}

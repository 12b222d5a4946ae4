package ui

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"math"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// OpenHome returns the log of the home dir, or of a damaged one what is intact.
// If key is set, the log must have it.
func OpenHome(ctx context.Context, dir home.Dir, key string) (Log, error) {
	h := &homeLog{dir: dir, key: key, blocks: blockWatch{store: embeddednats.Store(dir.Path("ledger")), seed: maphash.MakeSeed()}}
	reader, err := store.OpenLog(dir)
	if audit.IsDamage(err) {
		if intact, intactErr := ledger.OpenIntact(ctx, string(dir)); intactErr == nil && intact.Head().Size > 0 {
			reader, err, h.frozen = intact, nil, true
		}
	}
	if err != nil {
		return nil, err
	}
	h.reader.Store(reader)
	return h, nil
}

type homeLog struct {
	dir    home.Dir
	key    string
	blocks blockWatch
	reader atomic.Pointer[ledger.Reader]
	// frozen is set while reader holds the intact part of a damaged log.
	frozen bool
}

func (h *homeLog) Head() signer.Head { return h.reader.Load().Head() }
func (h *homeLog) Close() error      { return h.reader.Load().Close() }
func (h *homeLog) Disturbed() bool   { return h.blocks.disturbed() }
func (*homeLog) Lacks() string       { return "" }
func (*homeLog) Hides(string) bool   { return false }

// Unwrap lets package query see how the log was pruned, and its catalogue.
func (h *homeLog) Unwrap() query.Source {
	return query.Catalogued{Reader: h.reader.Load(), Home: h.dir}
}

func (h *homeLog) Caveats() []string {
	if pruned := query.PrunedCaveat(h); pruned != "" {
		return []string{pruned}
	}
	return nil
}

func (*homeLog) UnsealedFrom() uint64 { return math.MaxUint64 }

func (h *homeLog) Records(from, to uint64) iter.Seq2[events.Record, error] {
	return h.reader.Load().Records(from, to)
}

// Events lets [query.Events] decode on all processors.
func (h *homeLog) Events(from, to uint64) iter.Seq2[events.Event, error] {
	return h.reader.Load().Events(from, to)
}

func (h *homeLog) Refresh() (changed bool, err error) {
	if !h.frozen {
		return h.reader.Load().Refresh()
	}
	mended, err := store.OpenLog(h.dir)
	if err != nil {
		return false, err
	}
	if shown := h.Head(); mended.Head().Origin == shown.Origin {
		if root, err := mended.RootAt(shown.Size); err != nil || root != shown.Root {
			return false, errors.Join(fmt.Errorf("the log no longer holds the %d events that were intact; run 'fwlog ui' again to see it as it is", shown.Size), err)
		}
	}
	h.frozen = false
	return true, h.reader.Swap(mended).Close()
}

// Verify holds the files against the head that is shown, so that it cannot pass
// one log while the pages show another.
func (h *homeLog) Verify(ctx context.Context, onlyNew bool, progress func(uint64)) (*audit.Result, error) {
	shown := []verify.Anchor{{Head: h.Head(), Source: "the head that this dashboard shows"}}
	return audit.Home(ctx, h.dir, audit.Demands{Options: verify.Options{Key: h.key, Anchors: shown, Progress: progress}, OnlyNew: onlyNew})
}

func (h *homeLog) Proof(seq uint64) ([]byte, error) {
	reader := h.reader.Load()
	return query.Proof(reader, seq, witness.Cosignatures(witness.Records(h.dir, reader.Head().Origin)))
}

func (h *homeLog) Copies(state *projections.State) []Copy {
	var copies []Copy
	for _, s := range offsite.List(h.dir, state) {
		c := Copy{Kind: string(s.Kind), Name: s.Name, Size: s.Size, Behind: s.Pending, Reached: s.Reached, Problem: s.Error, LimitsUnknown: s.LimitsUnknown}
		if c.Fault = s.Fault(); c.Fault {
			c.Problem = s.Describe(time.Now())
		}
		copies = append(copies, c)
	}
	return copies
}

// BundleLog returns a bundle that was opened with the options trust.
func BundleLog(bundle *query.Bundle, trust verify.Options) Log { return bundleLog{bundle, trust} }

type bundleLog struct {
	*query.Bundle
	trust verify.Options
}

func (bundleLog) Disturbed() bool { return false }

func (b bundleLog) Refresh() (changed bool, err error) {
	if b.Fault != nil {
		return false, b.Fault
	}
	return false, nil
}

func (b bundleLog) Verify(ctx context.Context, _ bool, progress func(uint64)) (*audit.Result, error) {
	if b.Fault != nil {
		return nil, b.Fault // The text was kept only so far.
	}
	b.trust.Progress = progress
	return audit.File(ctx, b.Text(), audit.Demands{Options: b.trust})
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

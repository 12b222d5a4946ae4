package feed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
)

// A Position is a place in one log.
type Position struct {
	Origin string `json:"origin"`
	// Next is the first event not yet delivered.
	Next uint64 `json:"next"`
	// Root is that of the events before Next. It shows whether they are still the same.
	Root events.Hash `json:"root,omitzero"`
}

// A Home is the source of a home's events. Where 'fwlog log recover' has begun a
// successor, it reads the old log to its end, and then the new one.
type Home struct {
	dir    home.Dir
	filter *query.Filter
	report Reporter

	live *ledger.Reader
	// log is the one that at lies in: live, or a predecessor among the evidence.
	log *ledger.Reader
	at  Position
}

// OpenHome returns the events after cursor that filter picks. A new cursor begins
// with the first event that is not pruned, or with fromNow after the last.
func OpenHome(dir home.Dir, cursor Cursor, fromNow bool, filter *query.Filter, report Reporter) (*Home, error) {
	if cursor.Fleet != nil {
		return nil, errors.New("this cursor belongs to 'fwlog fleet feed'; give each feed its own")
	}
	live, err := store.OpenLog(dir)
	if err != nil {
		return nil, err
	}
	h := &Home{dir: dir, filter: filter, report: report, live: live}
	switch head := live.Head(); {
	case cursor.Log != nil:
		h.at = *cursor.Log
	case fromNow:
		h.at = Position{head.Origin, head.Size, head.Root}
	default:
		h.at = Position{Origin: head.Origin, Next: live.Pruned()}
		if caveat := query.PrunedCaveat(live); caveat != "" {
			report.Notef("%s", caveat)
		}
	}
	return h, nil
}

// Cursor implements [Source].
func (h *Home) Cursor() (Cursor, error) {
	if h.at.Root.IsZero() && h.at.Next > 0 && h.log != nil {
		root, err := h.log.RootAt(h.at.Next)
		if err != nil {
			return Cursor{}, store.ReadError(err)
		}
		h.at.Root = root
	}
	return Cursor{Log: new(h.at)}, nil
}

// Rows implements [Source].
func (h *Home) Rows(ctx context.Context) iter.Seq2[query.Row, error] {
	return func(yield func(query.Row, error) bool) {
		if err := h.read(ctx, func(row query.Row) bool { return yield(row, nil) }); err != nil {
			yield(query.Row{}, err)
		}
	}
}

func (h *Home) read(ctx context.Context, yield func(query.Row) bool) error {
	if _, err := h.live.Refresh(); err != nil {
		return store.ReadError(err)
	}
	if h.at.Origin == h.live.Head().Origin {
		_, err := h.readLog(ctx, h.live, yield)
		return err
	}
	genesis, err := genesisOf(h.live)
	if err != nil {
		return err
	}
	var lineage []string
	if genesis.Predecessor != nil {
		for _, key := range genesis.Predecessor.Keys {
			lineage = append(lineage, remote.OriginOf(key))
		}
	}
	first := slices.Index(lineage, h.at.Origin)
	if first < 0 {
		return fmt.Errorf("this cursor belongs to the log %s, and the home holds %s; check --home, or name a new cursor", h.at.Origin, h.live.Head().Origin)
	}
	for _, successor := range append(lineage[first+1:], h.live.Head().Origin) {
		if more, err := h.readPredecessor(ctx, yield); !more {
			return err
		}
		h.report.Notef("the log %s has given way to %s, and the feed goes on there; any events that the old one had from %d on are lost",
			h.at.Origin, successor, h.at.Next)
		h.at = Position{Origin: successor}
	}
	_, err = h.readLog(ctx, h.live, yield)
	return err
}

// readPredecessor reads what is intact of the log that the cursor lies in.
func (h *Home) readPredecessor(ctx context.Context, yield func(query.Row) bool) (more bool, err error) {
	old, err := h.findEvidence(ctx)
	switch {
	case err != nil:
		return false, err
	case old == nil:
		err = h.report.lost(fmt.Sprintf("the home no longer holds the log %s, which may have had events from %d on", h.at.Origin, h.at.Next))
		return err == nil, err
	case old.Head().Size <= h.at.Next:
		return true, nil
	}
	return h.readLog(ctx, old, yield)
}

// findEvidence returns the longest intact part of the cursor's log that a recovery
// or a restore has set aside, or nil.
func (h *Home) findEvidence(ctx context.Context) (longest *ledger.Reader, err error) {
	files := os.DirFS(string(h.dir))
	aside, _ := fs.Glob(files, "evidence/*") // The patterns are good.
	copies, _ := fs.Glob(files, "evidence/*/copy")
	for _, folder := range append(aside, copies...) {
		old, err := ledger.OpenIntact(ctx, filepath.Join(string(h.dir), folder))
		if err == nil && old.Head().Origin == h.at.Origin && (longest == nil || old.Head().Size > longest.Head().Size) {
			longest = old
		}
	}
	return longest, ctx.Err()
}

// readLog yields the matches from the cursor to the end of log.
func (h *Home) readLog(ctx context.Context, log *ledger.Reader, yield func(query.Row) bool) (more bool, err error) {
	head := log.Head()
	if h.at == (Position{head.Origin, head.Size, head.Root}) {
		return true, nil
	}
	if err := h.checkPosition(log); err != nil {
		return false, err
	}
	genesis, err := genesisOf(log)
	if err != nil {
		return false, err
	}
	if first := log.Pruned(); h.at.Next < first {
		if err := h.report.lost(fmt.Sprintf("events %d-%d were pruned before this feed read them; 'fwlog verify' says where they went", h.at.Next, first-1)); err != nil {
			return false, err
		}
		h.at = Position{Origin: head.Origin, Next: first}
	}
	h.log = log
	for record, err := range log.Records(h.at.Next, head.Size) {
		if err != nil || ctx.Err() != nil {
			return false, store.ReadError(errors.Join(err, ctx.Err()))
		}
		row, ok := match(h.filter, record)
		row.Erased = record.Detail == nil // a home's reader refuses any other without one
		h.at = Position{Origin: head.Origin, Next: h.at.Next + 1}
		if row.Machine, row.Origin = genesis.Machine, head.Origin; ok && !yield(row) {
			return false, nil
		}
	}
	return true, nil
}

// checkPosition refuses to carry on in another history than the one delivered.
func (h *Home) checkPosition(log *ledger.Reader) error {
	same := h.at.Next <= log.Head().Size
	if same && !h.at.Root.IsZero() {
		root, err := log.RootAt(h.at.Next)
		if err != nil {
			return store.ReadError(err)
		}
		same = root == h.at.Root
	}
	if !same {
		return fmt.Errorf("the log no longer holds the %d events that this cursor has passed: it was rolled back or rewritten; "+
			"find out why, and then name a new cursor", h.at.Next)
	}
	return nil
}

func genesisOf(log *ledger.Reader) (*events.Genesis, error) {
	first, err := query.Genesis(log)
	return first.Genesis, store.ReadError(err)
}

// match is [query.Filter.Match] for a verified record. A detail that cannot be
// decoded must not hold up the feed, so that event goes out as its leaf.
func match(filter *query.Filter, record events.Record) (query.Row, bool) {
	row, ok, err := filter.Match(record)
	if err != nil {
		row, ok, _ = filter.Match(events.Record{Leaf: record.Leaf}) // Verifying has parsed it.
	}
	// A feed cannot wait for a call's result, which comes as an event of its own.
	row.Fate = new(query.Fates).Of(row.Event)
	return row, ok
}

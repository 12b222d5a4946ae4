package retention

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// An archiveReader follows a log's events from next up to end, through bundles.
type archiveReader struct {
	log       *ledger.Reader
	next, end uint64
	// visit, if set, sees each of those events once.
	visit func(events.Record, *events.Leaf)
}

// file checks a bundle against the log, and reads on for as long as it has details.
func (a *archiveReader) file(ctx context.Context, path string) error {
	file, _, err := regular.Open(path)
	if err != nil {
		return store.Unreadable(err)
	}
	defer file.Close()
	report, err := verify.Bundle(ctx, file, verify.Options{Key: a.log.Key(), Visit: a.commit})
	if _, bad := errors.AsType[*verify.Fault](err); bad {
		return fmt.Errorf("%s is not a sound archive of this log: %w", path, err)
	} else if err != nil {
		return store.Unreadable(err)
	}
	if _, err := a.log.Refresh(); err != nil { // the bundle may end at a later head
		return store.ReadError(err)
	}
	head, _ := signer.ParseHead([]byte(report.Head)) // it has passed
	if root, err := a.log.RootAt(head.Size); err != nil || root != head.Root {
		return errors.Join(err, fmt.Errorf("%s holds another history of events 0-%d than the home", path, head.Size-1))
	}
	return nil
}

func (a *archiveReader) commit(commit events.Commit, leaves []events.Leaf) {
	for i, record := range commit.Records {
		if leaves[i].Seq != a.next || a.next == a.end {
			continue
		}
		if record.Detail == nil {
			if _, err := a.log.Decode(record); err != nil {
				return // it is withheld, and not erased
			}
		}
		if a.next++; a.visit != nil {
			a.visit(record, &leaves[i])
		}
	}
}

// firstFold is the version of the fold in the first release that prunes.
const firstFold = 4

// CheckArchives checks that the bundles at paths, or in those that are folders,
// hold every pruned event of a home that has passed with the report home. It works out
// anew what the home keeps of those events, and reports whether that included the
// state, which it cannot for the prunes of an earlier release.
func CheckArchives(ctx context.Context, log *ledger.Reader, home verify.Report, paths []string) (stateChecked bool, err error) {
	cut, _, err := log.Cut()
	if err != nil {
		return false, store.ReadError(err)
	}
	kept, err := keptSeqs(log)
	if err != nil {
		return false, store.ReadError(err)
	}
	var (
		state   = new(projections.State)
		erased  = make(map[uint64]bool)
		failure error
	)
	for _, erasure := range home.Erasures {
		for _, seq := range erasure.Events {
			erased[seq] = true
		}
	}
	read := archiveReader{log: log, end: cut.Before, visit: func(record events.Record, leaf *events.Leaf) {
		if erased[leaf.Seq] && leaf.Erasable() {
			record.Detail = nil // the archive may be older than the erasure
		}
		ev, err := log.Decode(record)
		if err == nil && !leaf.Routine() && !kept[leaf.Seq] {
			err = fmt.Errorf("the prune hid event %d (%s), which a home must keep", leaf.Seq, leaf.Type)
		}
		state.Apply(ev)
		failure = cmp.Or(failure, err)
	}}
	for _, path := range inOrder(paths, log.Key()) {
		if err := read.file(ctx, path); err != nil {
			return false, err
		}
	}
	if failure != nil {
		return false, failure
	}
	if read.next < cut.Before {
		return false, store.Unreadable(fmt.Errorf("none of the archives holds the pruned event %d with its detail; pass --archive for each, or with their folder", read.next))
	}
	_, folded, err := state.Snapshot()
	if err != nil {
		return false, err
	}
	for _, prune := range home.Prunes {
		// Or else naming another fold would be a way to have any state pass unchecked.
		switch {
		case prune.Fold < firstFold:
			return false, fmt.Errorf("event %d names the fold version %d, and no release of that could prune", prune.Seq, prune.Fold)
		case prune.Fold > folded.Fold:
			return false, store.Unreadable(fmt.Errorf("event %d is the prune of a later release; upgrade fwlog", prune.Seq))
		}
	}
	if slices.ContainsFunc(home.Prunes, func(p verify.Prune) bool { return p.Fold != folded.Fold }) {
		return false, nil
	}
	if folded.Hash != cut.State {
		return false, fmt.Errorf("the state that the home keeps at event %d is not the one that the pruned events give", cut.Before)
	}
	return true, nil
}

func keptSeqs(log *ledger.Reader) (map[uint64]bool, error) {
	commits, err := log.Kept()
	kept := make(map[uint64]bool)
	for _, commit := range commits {
		for _, record := range commit.Records {
			leaf, _ := events.ParseLeaf(record.Leaf) // the home has passed
			kept[leaf.Seq] = record.Detail != nil
		}
	}
	return kept, err
}

// inOrder returns the files at paths by their first event. Of a folder it takes the
// bundles of the log that has key.
func inOrder(paths []string, key string) (files []string) {
	from := make(map[string]uint64)
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil { // it is a file, or else reading it says what is wrong
			from[path], _ = peek(path)
			files = append(files, path)
		}
		for _, entry := range entries {
			file := filepath.Join(path, entry.Name())
			if first, of := peek(file); of == key && entry.Name()[0] != '.' {
				from[file], files = first, append(files, file)
			}
		}
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(from[a], from[b]) })
	return files
}

// peek returns the first selected event of the bundle at path, and the key of its
// log, unchecked. The key is empty for any other file.
func peek(path string) (from uint64, key string) {
	file, _, err := regular.Open(path)
	if err != nil {
		return 0, ""
	}
	defer file.Close()
	for lines := bundle.NewReader(file); ; {
		switch line, err := lines.Read(); {
		case err != nil:
			return 0, ""
		case line.Header != nil:
			from = line.Header.Selection.From
		case line.Event != nil:
			if leaf, _ := events.ParseLeaf(line.Event.Leaf); leaf.Genesis != nil {
				key = leaf.Genesis.Key
			}
			return from, key
		}
	}
}

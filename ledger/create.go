package ledger

import (
	"crypto/ed25519"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
)

// A log is several files, and a home with only some of them is damaged. So a new
// log is built in draftDir, which a crash may leave and nobody reads. Renaming
// that to nextDir decides the matter, and whoever takes the lock next finishes
// moving the files into place.
const (
	draftDir = nextDir + ".tmp"
	// asideFile, in nextDir, names the folder of evidence for what is replaced.
	asideFile = "aside"
	// copyDir, in nextDir, is more evidence.
	copyDir = "copy"
)

// ensureLog makes a log in a home that has no trace of one.
func (h home) ensureLog(opts Options) error {
	switch found, err := h.hasLog(); {
	case found || err != nil:
		return err
	case opts.MustExist:
		return h.errNoLog()
	}
	draft, err := h.newDraft()
	if err != nil {
		return err
	}
	defer os.RemoveAll(string(draft))
	if _, err := h.beginLog(draft, opts, nil, "", nil); err != nil {
		return err
	}
	return h.adopt(draft, "")
}

// newDraft makes the home private, and returns an empty folder for a new log.
func (h home) newDraft() (home, error) {
	info, err := os.Stat(string(h))
	if err != nil {
		return "", err
	}
	if mode := info.Mode().Perm(); mode&^dirMode != 0 {
		if err := os.Chmod(string(h), mode&dirMode); err != nil {
			return "", unwritable(err)
		}
	}
	draft := h.path(draftDir)
	if err := os.RemoveAll(draft); err != nil {
		return "", unwritable(err)
	}
	return home(draft), unwritable(os.Mkdir(draft, dirMode))
}

// beginLog writes into draft a log of event 0 and then first, and returns its
// verifier key. The log key and the digest key are h's, and are made if need be.
func (h home) beginLog(draft home, opts Options, before *events.Predecessor, reason string, first []events.Draft) (string, error) {
	if _, err := getOrMakeSeed(h.keys(), digestKeyName); err != nil {
		return "", err
	}
	seed, err := getOrMakeSeed(opts.logKeyStore(h), logKeyName)
	if err != nil {
		return "", err
	}
	sealKey := signer.NewSealKey()
	key, err := signer.NewLogKey(signer.Origin(sealKey.Public()), ed25519.NewKeyFromSeed(seed[:]))
	if err != nil {
		return "", err
	}
	if opts.Machine == "" {
		opts.Machine, _ = os.Hostname() // a log needs no name
	}
	genesis, err := events.NewDraft(events.Leaf{Time: opts.now(), Genesis: &events.Genesis{
		Key: key.String(), SealKey: sealKey.Public(), Machine: opts.Machine, Predecessor: before,
	}}, &events.GenesisDetail{Reason: reason})
	if err != nil {
		return "", err
	}
	if err := draft.putSealKey(sealKey); err != nil {
		return "", err
	}
	return key.String(), draft.fill(firstCommits(key, append([]events.Draft{genesis}, first...)))
}

// firstCommits packs drafts into as few commits of a new log as hold them.
func firstCommits(key *signer.LogKey, drafts []events.Draft) iter.Seq2[events.Commit, error] {
	return func(yield func(events.Commit, error) bool) {
		var (
			tree signer.Tree
			link events.Hash
		)
		for tree.Size() < uint64(len(drafts)) {
			var commit events.Commit
			for room := commitRoom; tree.Size() < uint64(len(drafts)); link = (events.Hash{}) {
				record, err := drafts[tree.Size()].Record(tree.Size(), link)
				if err != nil {
					yield(events.Commit{}, err)
					return
				}
				if room -= record.Size(); room < 0 {
					break
				}
				commit.Records = append(commit.Records, record)
				tree.Append(record.LeafHash())
			}
			head := key.Sign(tree.Size(), tree.Root())
			if commit.Head, link = head.Note, head.Hash(); !yield(commit, nil) {
				return
			}
		}
	}
}

// fill writes the store and the outside head of a draft.
func (h home) fill(commits iter.Seq2[events.Commit, error]) error {
	var (
		head      []byte
		sourceErr error
	)
	begin, err := h.readCut()
	if err != nil {
		return err
	}
	err = h.store().ImportAt(begin.start.at, func(yield func([]byte, error) bool) {
		for commit, err := range commits {
			var data []byte
			if err == nil {
				data, err = commit.Encode()
			}
			if head, sourceErr = commit.Head, err; !yield(data, err) {
				return
			}
		}
	})
	switch {
	case sourceErr != nil:
		return sourceErr
	case err != nil:
		return unwritable(err)
	case head == nil:
		return errors.New("there are no commits")
	}
	return h.writeOutside(head)
}

// adopt makes the log in draft the home's. What it replaces goes to the folder
// of evidence called aside, which is "" in a home with no log.
func (h home) adopt(draft home, aside string) error {
	if aside != "" {
		if err := durable.WriteFile(draft.path(asideFile), []byte(aside), fileMode); err != nil {
			return unwritable(err)
		}
	}
	if err := durable.Rename(string(draft), h.path(nextDir)); err != nil {
		return unwritable(err)
	}
	return h.moveNextIntoPlace()
}

// moveNextIntoPlace can be interrupted at any step, and run again.
func (h home) moveNextIntoPlace() error {
	if !h.has(nextDir) {
		return nil
	}
	next := home(h.path(nextDir))
	moves, err := h.movesFrom(next)
	if err != nil {
		return err
	}
	for _, move := range moves {
		if err := durable.MkdirAll(filepath.Dir(move.to), dirMode); err != nil {
			return unwritable(err)
		}
		if err := durable.Rename(move.from, move.to); err != nil {
			return unwritable(err)
		}
	}
	h.forgetLastHeads()
	os.Remove(h.path(cacheDir, tilesFile))
	_ = os.Mkdir(h.path(cacheDir), dirMode) // all that uses the cache can do without
	if err := os.RemoveAll(string(next)); err != nil {
		return unwritable(err)
	}
	return unwritable(durable.SyncDir(string(h)))
}

type move struct{ from, to string }

// movesFrom lists what is left to do. A file is set aside only while the one
// that replaces it still waits in next.
func (h home) movesFrom(next home) ([]move, error) {
	name, err := os.ReadFile(next.path(asideFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	aside := home(h.path(evidenceDir, filepath.Base(string(name))))
	newSeals, newErr := next.keys().List(sealKeyPrefix)
	oldSeals, oldErr := h.keys().List(sealKeyPrefix)
	var moves []move
	for _, seal := range newSeals {
		for _, old := range oldSeals {
			moves = append(moves, move{h.keys().Path(old), aside.keys().Path(old)})
		}
		moves = append(moves, move{next.keys().Path(seal), h.keys().Path(seal)})
	}
	for _, part := range []string{storeDir, headFile} {
		if next.has(part) && h.has(part) {
			moves = append(moves, move{h.path(part), aside.path(part)})
		}
		if next.has(part) {
			moves = append(moves, move{next.path(part), h.path(part)})
		}
	}
	if len(name) > 0 && h.has(lastHeadFile) {
		moves = append(moves, move{h.path(lastHeadFile), aside.path(lastHeadFile)})
	}
	if next.has(copyDir) {
		moves = append(moves, move{next.path(copyDir), aside.path(copyDir)})
	}
	return moves, errors.Join(newErr, oldErr)
}

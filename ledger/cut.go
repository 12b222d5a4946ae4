package ledger

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/verify"
)

// prunedDir is the folder in a home that stands in for its pruned events.
const prunedDir = storeDir + "/pruned"

// The files in prunedDir.
const (
	// cutFile is a line with a cutHeader, then the kept commits, then the state.
	cutFile = prunedDir + "/cut"
	// stagedFile is the next cutFile, until a sealed event vouches for it.
	stagedFile = cutFile + ".next"
	// hashesFile has the hash of each pruned leaf, and may go on beyond the cut.
	hashesFile = prunedDir + "/hashes"

	maxCutHeader = 512
	// Each kept commit follows its length.
	keptLengthSize = 4
	hashSize       = int64(len(events.Hash{}))
)

// ErrPruned reports an event that the home no longer holds.
var ErrPruned = errors.New("pruned")

var errBadCut = errors.New("the file " + cutFile + " was changed")

type cutHeader struct {
	events.Cut
	// Event is the seq of the event that vouches for the Cut.
	Event uint64 `json:"event"`
	// Block and Message say where the first commit after the cut is stored.
	Block   uint32 `json:"block"`
	Message uint64 `json:"message"`
	// KeptBytes is the length of the kept commits.
	KeptBytes int64 `json:"kept_bytes"`
}

// A cut is where a home's stored commits begin. Its header is zero if the home was
// never pruned.
type cut struct {
	cutHeader
	start place
}

func (c cut) errPruned(seq uint64) error {
	return fmt.Errorf("event %d was %w: this home begins at event %d, and 'fwlog verify' says where the earlier ones went", seq, ErrPruned, c.Before)
}

func (h cutHeader) line() []byte {
	line, _ := json.Marshal(h) // it holds only numbers and hashes
	return append(line, '\n')
}

// parseCutHeader reads the start of a cut file, which has one spelling.
func parseCutHeader(file []byte) (header cutHeader, rest []byte, err error) {
	line, rest, _ := bytes.Cut(file, []byte("\n"))
	if json.Unmarshal(line, &header) != nil || !bytes.HasPrefix(file, header.line()) || header.Before == 0 || header.Message == 0 || header.KeptBytes < 0 {
		return cutHeader{}, nil, errBadCut
	}
	return header, rest, nil
}

func (h home) cutAt(header cutHeader) cut {
	return cut{header, place{h.store().Find(header.Block, header.Message), header.Before}}
}

// readCut reads the header alone, and checks only its spelling.
func (h home) readCut() (cut, error) {
	start, err := readAtMost(h.path(cutFile), maxCutHeader)
	if errors.Is(err, fs.ErrNotExist) {
		return cut{start: firstPlace()}, nil
	} else if err != nil {
		return cut{}, err
	}
	header, _, err := parseCutHeader(start)
	if err != nil {
		return cut{}, err
	}
	return h.cutAt(header), nil
}

// remains are all that a cut file holds.
type remains struct {
	cutHeader
	kept, state []byte
}

// readRemains reads a cut file, and holds it against its own header.
func readRemains(files fs.FS, name string) (remains, error) {
	file, err := fs.ReadFile(files, name)
	if err != nil {
		return remains{}, err
	}
	header, rest, err := parseCutHeader(file)
	if err != nil || header.KeptBytes > int64(len(rest)) {
		return remains{}, errBadCut
	}
	r := remains{header, rest[:header.KeptBytes:header.KeptBytes], rest[header.KeptBytes:]}
	if sha256.Sum256(r.kept) != r.Kept || sha256.Sum256(r.state) != r.State {
		return remains{}, errBadCut
	}
	return r, nil
}

func (h home) files() fs.FS { return os.DirFS(string(h)) }

func (r remains) commits() (kept []events.Commit, err error) {
	for rest := r.kept; len(rest) > 0; {
		var commit events.Commit
		if commit, rest, err = cutKept(rest); err != nil {
			return nil, err
		}
		kept = append(kept, commit)
	}
	return kept, nil
}

func cutKept(kept []byte) (first events.Commit, rest []byte, err error) {
	if len(kept) < keptLengthSize || int64(be.Uint32(kept)) > int64(len(kept)-keptLengthSize) {
		return first, nil, errBadCut
	}
	end := keptLengthSize + be.Uint32(kept)
	if first, err = events.ParseCommit(kept[keptLengthSize:end]); err != nil {
		return first, nil, errBadCut
	}
	return first, kept[end:], nil
}

// firstKept returns a pruned log's first commit, unchecked, or one with no records.
func (h home) firstKept() events.Commit {
	// Nearly always it is event 0 alone, and every look at the log reads it.
	for _, limit := range []int64{4 << 10, maxCutHeader + keptLengthSize + events.MaxCommit} {
		start, _ := readAtMost(h.path(cutFile), limit)
		_, kept, _ := bytes.Cut(start, []byte("\n"))
		if first, _, err := cutKept(kept); err == nil {
			return first
		}
	}
	return events.Commit{}
}

// prunedHashes yields the hashes of the leaves in [from, to), unchecked, for as
// long as they can be read.
func (h home) prunedHashes(from, to uint64) iter.Seq[events.Hash] {
	return func(yield func(events.Hash) bool) {
		if from >= to {
			return
		}
		file, err := os.Open(h.path(hashesFile))
		if err != nil {
			return
		}
		defer file.Close()
		in := bufio.NewReader(io.NewSectionReader(file, int64(from)*hashSize, int64(to-from)*hashSize))
		var hash events.Hash
		for {
			if _, err := io.ReadFull(in, hash[:]); err != nil || !yield(hash) {
				return
			}
		}
	}
}

// checkPruned gives a new checker what the home keeps of its pruned events.
func (h home) checkPruned(ctx context.Context, checker *verify.Checker) (cut, error) {
	r, err := readRemains(h.files(), cutFile)
	if errors.Is(err, fs.ErrNotExist) {
		return cut{start: firstPlace()}, nil
	}
	var kept []events.Commit
	if err == nil {
		kept, err = r.commits()
	}
	if err == nil {
		err = checker.AddPruned(ctx, kept, h.prunedHashes(0, r.Before))
	}
	if errors.Is(err, errBadCut) || err == nil && checker.Size() != r.Before {
		err = checker.Fail(verify.Malformed, errBadCut.Error())
	}
	if err != nil {
		return cut{}, err
	}
	return h.cutAt(r.cutHeader), nil
}

// isVouchedFor reports whether a log has the event that the header names, and it counts.
func (h cutHeader) isVouchedFor(report verify.Report) bool {
	return slices.ContainsFunc(report.Prunes, func(p verify.Prune) bool { return p.Seq == h.Event && p.Cut == h.Cut })
}

// checkVoucher tells a prune from any other cut.
func (c cut) checkVoucher(report verify.Report) *verify.Fault {
	if c.Before == 0 || c.isVouchedFor(report) && report.Sealed > c.Event {
		return nil
	}
	return &verify.Fault{Kind: verify.Cut, Problem: fmt.Sprintf(
		"the log was cut: events 0-%d are gone, and no sealed event that counts says that they were pruned", c.Before-1)}
}

// checkVoucher holds the cut against its event. Whether that counts takes a survey.
func (v *view) checkVoucher() error {
	if v.cut.Before == 0 {
		return nil
	}
	var leaf events.Leaf
	err := v.scan(max(v.cut.Event, v.cut.Before), func(c stored) bool {
		if i := v.cut.Event - c.first; i < uint64(len(c.Records)) {
			leaf, _ = events.ParseLeaf(c.Records[i].Leaf)
		}
		return false
	})
	if err == nil && (!leaf.Type.Prunes() || leaf.Cut != v.cut.Cut) {
		return errMismatch
	}
	return err
}

// PrunedFiles are the paths in a pruned home of the files in its folder for the cut. A copy
// that reads them in this order is whole, even if the log is pruned meanwhile.
func PrunedFiles() []string { return []string{cutFile, hashesFile} }

func (h home) prunedStamps() [2]stamp {
	return [2]stamp{stampOf(h.path(cutFile)), stampOf(h.path(hashesFile))}
}

// takePruned copies the [PrunedFiles] of another home into a draft.
func (h home) takePruned(from fs.FS) error {
	if from == nil {
		return nil
	}
	if err := durable.MkdirAll(h.path(prunedDir), dirMode); err != nil {
		return unwritable(err)
	}
	for _, name := range PrunedFiles() {
		data, err := fs.ReadFile(from, name)
		if err != nil {
			return err
		}
		if err := durable.WriteFile(h.path(name), data, fileMode); err != nil {
			return unwritable(err)
		}
	}
	return nil
}

// ReadCut returns the cut in the files of a home or of a copy of one, and the
// snapshot of the state there. It is for a log that may be damaged, and does not ask
// whether that vouches for them. The cut is zero if the log was never pruned.
func ReadCut(files fs.FS) (events.Cut, []byte, error) {
	r, err := readRemains(files, cutFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return r.Cut, r.state, err
}

// Pruned returns the seq of the first event that the home still holds. The roots of
// earlier heads, and proofs that lead to or from them, can still be had.
func (r *Reader) Pruned() uint64 { return r.view.Load().cut.Before }

// PrunedSize returns how many bytes the home keeps in place of its pruned events.
func (r *Reader) PrunedSize() (size int64) {
	for _, file := range r.home.prunedStamps() {
		size += file.Size
	}
	return size
}

// Cut is [ReadCut] for the cut that r's log vouches for.
func (r *Reader) Cut() (events.Cut, []byte, error) {
	found, err := r.remains()
	return found.Cut, found.state, err
}

// Kept returns the commits before the cut that the home still holds: the first, the
// last, and those with an event that is not routine. Routine events lack their details.
func (r *Reader) Kept() ([]events.Commit, error) {
	found, err := r.remains()
	if err != nil {
		return nil, err
	}
	return found.commits()
}

func (r *Reader) remains() (found remains, err error) {
	err = r.with(func(v *view) error {
		if v.cut.Before == 0 {
			return nil
		}
		found, err = readRemains(r.home.files(), cutFile)
		if errors.Is(err, fs.ErrNotExist) || err == nil && found.cutHeader != v.cut.cutHeader {
			return errMismatch
		}
		return asMismatch(err)
	})
	return found, err
}

// A layout is the inodes of a home's cut file and blocks. Appending only adds to
// its end, and each step of a prune or an erasure changes it otherwise.
type layout []uint64

func (h home) layout() layout {
	l := layout{stampOf(h.path(cutFile)).Inode}
	for _, block := range h.presentBlockStamps() {
		l = append(l, block.Inode)
	}
	return l
}

func (l layout) isStartOf(later layout) bool {
	return len(l) <= len(later) && slices.Equal(l, later[:len(l)])
}

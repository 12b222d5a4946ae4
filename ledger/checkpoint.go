package ledger

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/minio/highwayhash"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A checkpoint says that the log has been checked up to some commit, so that the
// next check may begin there for as long as the files before it do not change. The
// writer keeps it close to the end of the log.
//
// It is in the cache, so it follows a digest under the home's key, and any doubt about
// it costs a check of everything.
type checkpoint struct {
	State verify.State `json:"state"`
	// End is where the checked commits end, and Files stands for the files up to there.
	End   embeddednats.Position `json:"end"`
	Files events.Hash           `json:"files"`
	// Tiles is a checksum of the index up to there, whose places no signed head covers.
	Tiles uint32 `json:"tiles"`
	// Since is when the log was last checked from its beginning.
	Since time.Time `json:"since"`
}

var errNoCheckpoint = errors.New("no checkpoint holds for the files as they are")

func (c checkpoint) isZero() bool { return c.End == embeddednats.Position{} }
func (c checkpoint) end() place   { return place{c.End, c.State.Report.Size} }

// fingerprint changes whenever what is stored before end does. It takes the blocks
// that are complete by their stamps, and reads the one that may still grow. That is
// also the one which the server loads, and would cut short where it had decayed.
func (h home) fingerprint(end embeddednats.Position, key signer.DigestKey) (events.Hash, error) {
	// This is ten times as fast as SHA-256, and takes the key to forge, as the checkpoint does.
	derived, pruned := key.Derive("fingerprint"), h.prunedStamps()
	sum, _ := highwayhash.New(derived[:]) // only a key of another size fails
	if err := binary.Write(sum, be, append(h.blockStamps(end.Block-1), pruned[:]...)); err != nil {
		return events.Hash{}, err
	}
	block, err := os.Open(h.store().BlockPath(end.Block))
	if err != nil {
		return events.Hash{}, err
	}
	defer block.Close()
	_, err = io.CopyN(sum, block, end.Offset)
	return events.Hash(sum.Sum(nil)), err
}

func (h home) stillHolds(c checkpoint, key signer.DigestKey) bool {
	if c.isZero() {
		return false
	}
	files, err := h.fingerprint(c.End, key)
	return err == nil && files == c.Files
}

func checkpointDigest(key signer.DigestKey, encoded []byte) []byte {
	digest := key.Sum("checkpoint 1", encoded)
	return hex.AppendEncode(nil, digest[:])
}

func (h home) saveCheckpoint(c checkpoint, key signer.DigestKey) error {
	encoded, err := json.Marshal(c)
	if err != nil {
		return err
	}
	_ = os.Mkdir(h.path(cacheDir), dirMode) // the write says what is wrong
	return durable.WriteFile(h.path(cacheDir, checkpointFile), fmt.Appendf(nil, "%s\n%s\n", checkpointDigest(key, encoded), encoded), fileMode)
}

// loadCheckpoint returns the saved checkpoint, if the files are as it describes them.
func (h home) loadCheckpoint() (c checkpoint, err error) {
	file, fileErr := os.ReadFile(h.path(cacheDir, checkpointFile))
	key, keyErr := getSeed(h.keys(), digestKeyName)
	digest, encoded, _ := bytes.Cut(bytes.TrimSuffix(file, []byte("\n")), []byte("\n"))
	if fileErr != nil || keyErr != nil || !bytes.Equal(digest, checkpointDigest(key, encoded)) || json.Unmarshal(encoded, &c) != nil || !h.stillHolds(c, key) {
		return checkpoint{}, errNoCheckpoint
	}
	return c, nil
}

// advance checks the commits from the end of c to that of x, and returns the checkpoint
// there. A writer may be appending.
func (h home) advance(c checkpoint, x index, key signer.DigestKey) (checkpoint, error) {
	end := x.next
	// In this order, a change to the files at any moment spoils one of the two checkpoints.
	files, err := h.fingerprint(end.at, key)
	if err != nil || !h.stillHolds(c, key) {
		return c, errNoCheckpoint
	}
	checker, err := verify.Resume(c.State, verify.Options{RequireDetails: true})
	if err != nil {
		return c, err
	}
	for commit, err := range h.commits(c.end()) {
		if err == nil {
			err = checker.Add(commit.Commit)
		}
		if err != nil {
			return c, err
		}
		if commit.next == end {
			state, err := checker.State()
			return checkpoint{state, end.at, files, x.checksum(end.first), c.Since}, err
		}
	}
	return c, errMismatch
}

// resurvey is [home.survey] from the saved checkpoint on. Any error means only that the
// whole log must be checked, since what lies before the checkpoint may be the cause.
func (h home) resurvey(ctx context.Context, opts verify.Options) (survey, error) {
	s, opts, err := h.beginSurvey(opts)
	if err != nil {
		return s, err
	}
	if s.from, err = h.loadCheckpoint(); err != nil {
		return s, err
	}
	v, err := h.lookAnew(h.loadIndex)
	if err != nil {
		return s, err
	}
	if s.cut, s.end, s.index = v.cut, s.from.end(), v.index; v.size() < s.end.first || v.checksum(s.end.first) != s.from.Tiles {
		return s, errNoCheckpoint
	}
	// A resumed checker refuses the anchors that it has passed, so the index answers for those.
	opts.Anchors = slices.DeleteFunc(opts.Anchors, func(anchor verify.Anchor) bool {
		return anchor.Head.Size < s.end.first && isSignedBy(anchor.Head, v.key) && v.holds(anchor.Head)
	})
	checker, err := verify.Resume(s.from.State, opts)
	if err != nil {
		return s, err
	}
	err = s.finish(ctx, h, checker, nil)
	return s, err
}

// Trusted is the part of a log that [Recheck] did not read again.
type Trusted struct {
	// Size counts its events, from event 0.
	Size uint64 `json:"size"`
	// Since is when the oldest of the checks that it relied on was made.
	Since time.Time `json:"since"`
}

// Recheck is [Verify] at a cost that depends on what is new. A [Ledger] checks what it
// has stored every two megabytes or so, and Recheck trusts those checks if the inode,
// size and times of each file that they read are the same. So it misses decay in an
// old block, which changes none of these. In any doubt it checks the whole log, and
// trusts nothing. opts.Visit sees only the commits that are read, some of them twice.
func Recheck(ctx context.Context, dir string, opts verify.Options) (verify.Report, Trusted, error) {
	if s, err := home(dir).resurvey(ctx, opts); err == nil {
		return s.report, Trusted{s.from.end().first, s.from.Since}, nil
	}
	report, err := Verify(ctx, dir, opts)
	return report, Trusted{}, err
}

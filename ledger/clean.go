package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A cleanStop lets the next writer skip the blocks that have not changed. It is
// in the cache, so it carries a digest under the home's key, and any doubt about
// it costs a check of everything.
type cleanStop struct {
	Sealed  uint64 `json:"sealed"`
	SealKey []byte `json:"seal_key"`
	// Digest covers the above, and the stamps of the store, head and index.
	Digest events.Digest `json:"digest"`
}

var errNotClean = errors.New("the last stop was not clean")

func (c cleanStop) digest(h home, key signer.DigestKey) (events.Digest, error) {
	paths, err := h.store().Files()
	state := fmt.Appendln(nil, c.Sealed, c.SealKey)
	for _, path := range slices.Concat(paths, h.prunedFiles(), []string{h.path(headFile), h.path(cacheDir, tilesFile)}) {
		state = fmt.Appendln(state, stampOf(path))
	}
	return key.Sum("clean stop", state), err
}

func (h home) blockStamps(last uint32) []stamp {
	stamps := make([]stamp, last)
	for i := range stamps {
		stamps[i] = stampOf(h.store().BlockPath(uint32(i + 1)))
	}
	return stamps
}

// untouched reports whether no other program has changed the log's files.
func (w *writer) untouched() bool {
	return stampOf(w.home.path(headFile)) == w.outsideStamp && w.home.prunedStamps() == w.prunedStamps &&
		slices.Equal(w.home.blockStamps(uint32(len(w.stamps))), w.stamps)
}

// leaveClean records a clean stop. Where it cannot, as on a full disk, the next
// start takes longer.
func (w *writer) leaveClean() {
	// With the last head in both slots, no byte of the file is spare.
	if err := w.home.writeOutside(w.head.Note); err != nil {
		return
	}
	w.home.saveIndex(&w.index, 0)
	stop := cleanStop{Sealed: w.sealed, SealKey: w.keys.seal.Public()}
	var err error
	if stop.Digest, err = stop.digest(w.home, w.keys.digest); err != nil {
		return
	}
	if data, err := json.Marshal(stop); err == nil {
		_ = os.WriteFile(w.home.path(cacheDir, closedFile), data, fileMode)
	}
}

// resume picks up after a clean stop, and returns as much of a report as a
// writer needs. Any error means that the whole log must be checked.
func (w *writer) resume() (verify.Report, error) {
	h := w.home
	data, err := readAtMost(h.path(cacheDir, closedFile), 1<<10)
	if err != nil {
		return verify.Report{}, err
	}
	var stop cleanStop
	if err := json.Unmarshal(data, &stop); err != nil {
		return verify.Report{}, err
	}
	key, err := getSeed(h.keys(), digestKeyName)
	if err != nil {
		return verify.Report{}, err
	}
	if digest, err := stop.digest(h, key); err != nil || digest != stop.Digest {
		return verify.Report{}, errNotClean
	}
	v, err := h.lookAnew(h.loadIndex)
	if err != nil {
		return verify.Report{}, err
	}
	if err := v.checkLastBlock(); err != nil {
		return verify.Report{}, err
	}
	w.index = v.index
	return verify.Report{
		Origin: v.head.Origin, Key: v.key.String(), Head: string(v.head.Note), Size: v.head.Size,
		Sealed: stop.Sealed, SealKey: stop.SealKey,
	}, nil
}

// checkLastBlock reads the block that the server will load and append to. Decay
// changes no stamp, and the server would cut the block short where it met some.
func (v *view) checkLastBlock() error {
	from := v.cut.start
	for _, end := range v.ends {
		if end.at.Block < v.next.at.Block {
			from = end
		}
	}
	var last stored
	for c, err := range v.home.commits(from) {
		if err != nil {
			return err
		}
		last = c
	}
	if last.next != v.next || !bytes.Equal(last.Head, v.head.Note) {
		return errMismatch
	}
	return nil
}

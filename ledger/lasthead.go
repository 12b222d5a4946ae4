package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	signed "golang.org/x/mod/sumdb/note"
	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// An older copy of a home is sound in itself. Only a writer that had the log open
// when the copy was put back knows better, so it leaves its last head in a file,
// and the log is damaged until it holds that head again or has a successor.
//
// The file is written in the home and beside it. The home may be gone or half
// deleted just then, and the folder around it may be read-only or short-lived.
func (h home) lastHeadPaths() []string {
	return []string{h.path(lastHeadFile), string(h) + "." + lastHeadFile}
}

// lastHeadFiles returns those that exist. In a shared folder, one that a stranger
// made does not count.
func (h home) lastHeadFiles() []string {
	return slices.DeleteFunc(h.lastHeadPaths(), func(path string) bool {
		var file, dir unix.Stat_t
		return unix.Lstat(path, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFREG ||
			unix.Stat(string(h), &dir) == nil && file.Uid != dir.Uid && file.Uid != 0
	})
}

func (h home) lastHeadStamps() (stamps []stamp) {
	for _, path := range h.lastHeadFiles() {
		stamps = append(stamps, stampOf(path))
	}
	return stamps
}

// leaveLastHead saves head, unless the log in the home still holds it.
func (h home) leaveLastHead(head signer.Head) error {
	if v, err := h.lookAnew(h.loadIndex); err == nil && v.holds(head) {
		return nil
	}
	var failures []error
	paths := h.lastHeadPaths()
	for _, path := range paths {
		// An earlier writer's head stays: this one may have opened the older copy.
		var heads []byte
		if slices.Contains(h.lastHeadFiles(), path) {
			heads, _ = os.ReadFile(path)
		}
		if bytes.Contains(heads, head.Note) {
			continue
		}
		if err := durable.WriteFile(path, append(heads, head.Note...), fileMode); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) < len(paths) {
		return nil
	}
	return fmt.Errorf("the log no longer holds the %d events that it did, and nothing records that: %w", head.Size, errors.Join(failures...))
}

// readLastHeads returns the heads that were left for the log whose key is given, or
// for a successor of it. Those of an earlier log or an unrelated one are passed
// over, so a home can be begun again. A file that is spoilt gives a zero head,
// which no log holds.
func (h home) readLastHeads(key *signer.Verifier) ([]verify.Anchor, error) {
	var all []verify.Anchor
	for _, path := range h.lastHeadFiles() {
		file, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		heads, err := verify.ReadAnchors(bytes.NewReader(file), path)
		if err != nil {
			all = append(all, verify.Anchor{Source: path})
		}
		for _, left := range heads {
			if key != nil && isSignedBy(left.Head, key) && !h.succeeds(left.Head.Origin) {
				all = append(all, verify.Anchor{Head: left.Head, Source: path})
			}
		}
	}
	return all, nil
}

// isSignedBy ignores the origin, as a log and its successors share a private key.
func isSignedBy(head signer.Head, key *signer.Verifier) bool {
	text, _ := signed.NewEd25519VerifierKey(head.Origin, key.Public()) // a failure gives no key to parse
	key, err := signer.ParseVerifier(text)
	if err == nil {
		_, err = key.Open(head.Note)
	}
	return err == nil
}

// succeeds reports whether the log names origin as one of its predecessors.
func (h home) succeeds(origin string) bool {
	genesis := h.genesis()
	return genesis != nil && genesis.Predecessor != nil && slices.ContainsFunc(genesis.Predecessor.Keys, func(text string) bool {
		key, err := signer.ParseVerifier(text)
		return err == nil && key.Origin() == origin
	})
}

// forgetLastHeads is for a log that has passed them, or has just been begun.
func (h home) forgetLastHeads() {
	for _, path := range h.lastHeadFiles() {
		os.Remove(path) // one that stays is passed again
	}
}

// rolledBack is the fault of a log of size events that lacks a head that was left.
func rolledBack(left verify.Anchor, size uint64) *verify.Fault {
	if left.Head.Size == 0 {
		return &verify.Fault{Kind: verify.BadHead, Intact: size, Problem: fmt.Sprintf("the file %s was changed", left.Source)}
	}
	kind := verify.Cut
	if size >= left.Head.Size {
		kind = verify.Forked
	}
	return &verify.Fault{Kind: kind, Intact: size, Problem: fmt.Sprintf(
		"the log was rolled back while it was in use, as when a backup is copied over it: it lacks the head over %d events that is kept in %s",
		left.Head.Size, left.Source)}
}

package testvectors

// The stranger is a second verifier, written to docs/format.md. It uses none of
// fwlog's code. It goes on after a failed check where it can, so that the tests see
// all that a vector breaks. This file has the checks of a commit.

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const (
	maxCommit = 524_288
	maxPart   = 65_535
)

type stranger struct {
	format
	given vector
	// promises says whether an event's detail must be present.
	promises func(leaf) bool

	key      string // the one in event 0
	sealKey  []byte
	lastHead string // empty after a skip
	subtrees []subtree
	size     uint64
	anchors  []head // those still ahead
	approver approver
	// waiting are the events that lack a detail, and cuts those of the prunes by seq.
	waiting []uint64
	cuts    map[uint64]cut

	// places holds the present value of each word in the format's column "intact".
	places map[string]uint64
	broken []string
	fault  *result
	found  result
}

func strangerVerify(f format, v vector) *stranger {
	s := &stranger{format: f, given: v, places: map[string]uint64{}, cuts: map[uint64]cut{}, promises: func(leaf) bool { return false }}
	for _, text := range v.Anchors {
		s.addAnchor(text)
	}
	switch {
	case v.Bundle != "":
		s.bundle(v.Bundle)
	case v.Proof != "":
		s.proof(v.Proof)
	case v.Home != nil:
		s.home(v.Home)
	case !slices.ContainsFunc(v.Commits, func(data []byte) bool { return !s.frame(data) }):
		s.end()
	}
	return s
}

// check notes a check that has not passed, and returns passed.
func (s *stranger) check(name string, passed bool) bool {
	row, listed := s.checks[name]
	if !listed {
		panic("docs/format.md has no check " + name)
	}
	if !passed {
		s.broken = append(s.broken, name)
	}
	if !passed && row.kind != "" && s.fault == nil {
		s.fault = &result{Fault: row.kind, Intact: s.places[row.intact]}
	}
	return passed
}

func (s *stranger) result() result {
	switch {
	case s.fault != nil:
		return *s.fault
	case slices.Contains(s.broken, "skip-anchor"):
		return result{Unchecked: true}
	}
	s.found.Intact, s.found.Sealed, s.found.Unvouched = s.places["head"], s.places["seal"], slices.Contains(s.broken, "vouched")
	return s.found
}

type hash [sha256.Size]byte

func (h hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

func (h *hash) UnmarshalText(text []byte) error {
	if len(text) != 2*len(h) {
		return errors.New("not a hash")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

type subtree struct {
	leaves uint64
	root   tlog.Hash
}

func (s *stranger) grow(next subtree) {
	s.size += next.leaves
	for n := len(s.subtrees); n > 0 && s.subtrees[n-1].leaves == next.leaves; n-- {
		next, s.subtrees = subtree{2 * next.leaves, tlog.NodeHash(s.subtrees[n-1].root, next.root)}, s.subtrees[:n-1]
	}
	s.subtrees = append(s.subtrees, next)
}

func (s *stranger) root() (root tlog.Hash) {
	for i, left := range slices.Backward(s.subtrees) {
		if root = tlog.NodeHash(left.root, root); i == len(s.subtrees)-1 {
			root = left.root
		}
	}
	return root
}

type head struct {
	note, origin string
	size         uint64
	root         tlog.Hash
}

var headSpelling = regexp.MustCompile(`^(\S+)\n([1-9]\d*)\n(\S{44})\n\n— (\S+) (\S{92})\n`)

// cutHead returns the head that text begins with, and what follows it.
func cutHead(text string) (h head, rest string, ok bool) {
	m := headSpelling.FindStringSubmatch(text)
	if m == nil {
		return h, "", false
	}
	size, sizeErr := strconv.ParseUint(m[2], 10, 63)
	root, rootErr := base64.StdEncoding.Strict().DecodeString(m[3])
	_, signatureErr := base64.StdEncoding.Strict().DecodeString(m[5])
	if cmp.Or(sizeErr, rootErr, signatureErr) != nil || len(root) != sha256.Size || m[1] != m[4] || len(m[0]) > 256 {
		return h, "", false
	}
	return head{m[0], m[1], size, tlog.Hash(root)}, text[len(m[0]):], true
}

func (h head) signedBy(key string) bool {
	verifier, err := note.NewVerifier(key)
	if err == nil {
		_, err = note.Open([]byte(h.note), note.VerifierList(verifier))
	}
	return err == nil
}

// splitKey returns the parts of a verifier key, and whether they fit together.
func splitKey(key string) (name string, id, public []byte, ok bool) {
	parts := append(strings.SplitN(key, "+", 3), "", "")
	typed, err := base64.StdEncoding.Strict().DecodeString(parts[2])
	sum := sha256.Sum256(append([]byte(parts[0]+"\n"), typed...))
	if err != nil || len(typed) != 1+ed25519.PublicKeySize {
		return "", nil, nil, false
	}
	return parts[0], sum[:4], typed[1:], parts[1] == hex.EncodeToString(sum[:4])
}

func originOf(key string) string {
	origin, _, _ := strings.Cut(key, "+")
	return origin
}

func signs(public, text, signature []byte) bool {
	return len(public) == ed25519.PublicKeySize && ed25519.Verify(public, text, signature)
}

type leaf struct {
	V    uint64    `json:"v"`
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	Type string    `json:"type"`
	Prev hash      `json:"prev"`
	Tool string    `json:"tool"`
	terms
	Critical  bool      `json:"critical"`
	Signature string    `json:"signature"`
	Gap       *struct{} `json:"gap"`
	Genesis   *struct {
		Key         string    `json:"key"`
		SealKey     []byte    `json:"seal_key"`
		Predecessor *struct{} `json:"predecessor"`
	} `json:"genesis"`
	Seal *struct {
		Size      uint64 `json:"size"`
		Root      hash   `json:"root"`
		NextKey   []byte `json:"next_key"`
		Signature []byte `json:"signature"`
	} `json:"seal"`
}

type event struct {
	Leaf   []byte `json:"leaf"`
	Detail []byte `json:"detail,omitempty"`
}

// frame checks a stored commit. Like the functions below, it reports whether the
// verifier can go on.
func (s *stranger) frame(data []byte) bool {
	s.check("frame-size", len(data) <= maxCommit)
	whole := true
	take := func(n int) (part []byte) {
		if whole = whole && n <= len(data); !whole {
			return make([]byte, n)
		}
		part, data = data[:n], data[n:]
		return part
	}
	number := func() int { return int(binary.BigEndian.Uint16(take(2))) }
	s.check("frame-version", take(1)[0] == 1)
	events := make([]event, number())
	for i := range events {
		events[i] = event{take(number()), take(number())}
		whole = whole && len(events[i].Leaf) > 0
	}
	signed := take(number())
	return s.check("frame-count", len(events) > 0) && s.check("frame-parts", whole && len(signed) > 0) &&
		s.check("frame-end", len(data) == 0) && s.commit(events, string(signed))
}

func (s *stranger) commit(events []event, signed string) bool {
	first := s.size
	leaves, rootsBefore := make([]leaf, len(events)), make([]tlog.Hash, len(events))
	for i, e := range events {
		if !s.check("leaf-json", jsontext.Value(e.Leaf).IsValid()) || !s.check("leaf-types", json.Unmarshal(e.Leaf, &leaves[i]) == nil) {
			return false
		}
		s.check("leaf-version", leaves[i].V == 1)
		s.check("seq", leaves[i].Seq == s.size)
		rootsBefore[i] = s.root()
		s.grow(subtree{1, tlog.RecordHash(e.Leaf)})
	}
	h, rest, spelled := cutHead(signed)
	if !s.check("head-spelling", spelled && rest == "") || first == 0 && !s.genesis(leaves[0]) {
		return false
	}
	s.check("signature", h.origin == originOf(s.key) && h.signedBy(s.key))
	s.check("size", h.size == s.size)
	s.check("root", h.root == s.root())
	if s.places["commit"] = first; first == 0 {
		s.identity()
	} else {
		s.check("link", leaves[0].Prev != hash{} && (s.lastHead == "" || leaves[0].Prev == sha256.Sum256([]byte(s.lastHead))))
	}
	for i, e := range events {
		s.places["event"] = first + uint64(i)
		s.check("detail-hash", len(e.Detail) == 0 || sha256.Sum256(e.Detail) == leaves[i].Detail)
		if len(e.Detail) == 0 && s.promises(leaves[i]) && s.check("detail-present", leaves[i].erasable()) {
			s.waiting = append(s.waiting, leaves[i].Seq)
		}
		s.check("one-line", !bytes.ContainsRune(slices.Concat(e.Leaf, e.Detail), '\n'))
	}
	for i, l := range leaves {
		s.event(l, first+uint64(i), rootsBefore[i])
	}
	s.passAnchors()
	s.places["head"], s.lastHead = s.size, signed
	for _, l := range leaves {
		if s.counts(l) {
			s.retention(l)
		} else {
			s.found.BadSignatures = append(s.found.BadSignatures, l.Seq)
		}
	}
	return true
}

func (s *stranger) genesis(l leaf) bool {
	if !s.check("genesis", l.Type == "genesis" && l.Genesis != nil) {
		return false
	}
	s.key, s.sealKey, s.approver.successor = l.Genesis.Key, l.Genesis.SealKey, l.Genesis.Predecessor != nil
	origin, _, _, spelled := splitKey(s.key)
	if !s.check("genesis-key", spelled) {
		return false
	}
	sum := sha256.Sum256(s.sealKey)
	s.check("genesis-seal-key", len(s.sealKey) == ed25519.PublicKeySize)
	s.check("origin", origin == fmt.Sprintf("fwlog/%x", sum[:16]))
	return true
}

func (s *stranger) identity() {
	s.check("key", s.key == s.given.Key)
	// What is not this log's says nothing more about it.
	s.anchors = slices.DeleteFunc(s.anchors, func(a head) bool {
		return !s.check("anchor-origin", a.origin == originOf(s.key)) || !s.check("anchor-signature", a.signedBy(s.key))
	})
}

func (s *stranger) event(l leaf, seq uint64, rootBefore tlog.Hash) {
	s.places["event"] = seq
	begins := seq == s.places["commit"]
	s.check("one-genesis", seq == 0 || l.Type != "genesis")
	s.check("one-link", l.Prev == hash{} || begins && seq > 0)
	if l.Type == "gap" && s.check("gap", l.Gap != nil) {
		s.found.Gaps = append(s.found.Gaps, seq)
	}
	if l.Type != "seal" || !s.check("seal", l.Seal != nil && begins) {
		return
	}
	text := fmt.Appendf(nil, "fwlog seal v1\n%s\n%d\n%s\n%s\n",
		originOf(s.key), l.Seal.Size, tlog.Hash(l.Seal.Root), base64.StdEncoding.EncodeToString(l.Seal.NextKey))
	s.check("seal-next-key", len(l.Seal.NextKey) == ed25519.PublicKeySize)
	s.check("seal-signature", signs(s.sealKey, text, l.Seal.Signature))
	s.check("seal-size", l.Seal.Size == seq)
	s.check("seal-root", tlog.Hash(l.Seal.Root) == rootBefore)
	s.places["seal"], s.sealKey = seq, l.Seal.NextKey
}

func (s *stranger) addAnchor(text string) {
	anchor, _, _ := cutHead(text)
	s.anchors = append(s.anchors, anchor)
	slices.SortStableFunc(s.anchors, func(a, b head) int { return cmp.Compare(a.size, b.size) })
}

func (s *stranger) passAnchors() {
	for ; len(s.anchors) > 0 && s.anchors[0].size <= s.size; s.anchors = s.anchors[1:] {
		if a := s.anchors[0]; s.check("anchor-size", a.size == s.size) && s.check("anchor-root", a.root == s.root()) {
			s.places["anchor"] = a.size
		}
	}
}

func (s *stranger) end() {
	s.check("last-head", s.size == s.places["head"])
	s.check("anchor-reached", len(s.anchors) == 0)
	s.check("not-empty", s.size > 0)
	for _, s.places["event"] = range s.waiting {
		s.check("detail-present", false)
	}
}

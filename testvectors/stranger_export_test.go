package testvectors

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"
)

type bundleLine struct {
	Bundle *struct {
		Format    string    `json:"format"`
		Exported  string    `json:"exported"`
		Copy      bool      `json:"copy,omitzero"`
		Selection selection `json:"selection"`
	} `json:"bundle,omitzero"`
	Cosigned *struct {
		Key  string `json:"key"`
		Note string `json:"note"`
	} `json:"cosigned,omitzero"`
	Event *event `json:"base64,omitzero"`
	Head  string `json:"head,omitzero"`
	Skip  *struct {
		Before   uint64 `json:"before"`
		Subtrees []hash `json:"subtrees"`
	} `json:"skip,omitzero"`
	Manifest *struct {
		Log  string `json:"log"`
		Seal string `json:"seal"`
	} `json:"manifest,omitzero"`
	Checksum *hash `json:"checksum,omitzero"`
}

type selection struct {
	From            uint64 `json:"from,omitzero"`
	Before          uint64 `json:"before,omitzero"`
	WithholdDetails bool   `json:"withhold_details,omitzero"`
	Session         string `json:"session,omitzero"`
}

func (s selection) overlaps(from, before uint64) bool {
	return max(from, s.From) < min(before, cmp.Or(s.Before, math.MaxUint64))
}

func (s selection) promises(l leaf) bool {
	return !s.WithholdDetails && s.overlaps(l.Seq, l.Seq+1) && (s.Session == "" || l.Session == s.Session || l.Type == "policy")
}

func (e event) embeds() bool {
	braced := func(part []byte) bool {
		return bytes.HasPrefix(part, []byte("{")) && bytes.HasSuffix(part, []byte("}"))
	}
	return braced(e.Leaf) && !bytes.Contains(e.Leaf, []byte(`},"detail":{`)) &&
		(e.Detail == nil || braced(e.Detail) && jsontext.Value(e.Detail).IsValid(jsontext.AllowDuplicateNames(true)))
}

var eventLine = regexp.MustCompile(`^\{"leaf":(\{.*?\})(?:,"detail":(\{.*\}))?\}$`)

func parseLine(text string) (l bundleLine, spelled bool) {
	if m := eventLine.FindSubmatch([]byte(text)); m != nil {
		l.Event = &event{m[1], m[2]}
		return l, l.Event.embeds()
	}
	var members map[string]jsontext.Value
	readErr := cmp.Or(json.Unmarshal([]byte(text), &l), json.Unmarshal([]byte(text), &members))
	again, err := json.Marshal(l)
	return l, cmp.Or(readErr, err) == nil && len(members) == 1 && string(again) == text && (l.Event == nil || !l.Event.embeds())
}

// A bundleCheck reads the lines of one bundle.
type bundleCheck struct {
	*stranger
	text, rest string
	line       bundleLine
	// sum is the hash of the lines before line.
	sum       hash
	selection selection
	cosigned  []head
	// vouched are the sizes of the given anchors, and of the given witnesses' heads.
	vouched []uint64
}

func (b *bundleCheck) next() (ok bool) {
	if !b.check("last-line", b.rest != "") {
		return false
	}
	b.sum = sha256.Sum256([]byte(strings.TrimSuffix(b.text, b.rest)))
	text, rest, _ := strings.Cut(b.rest, "\n")
	b.check("line-length", len(text) < 262_144)
	b.rest = rest
	b.line, ok = parseLine(text)
	return b.check("line-spelling", ok)
}

func (s *stranger) bundle(text string) {
	b := &bundleCheck{stranger: s, text: text, rest: text}
	if !b.next() || !b.check("header", b.line.Bundle != nil) {
		return
	}
	header := b.line.Bundle
	b.check("format", header.Format == "fwlog-bundle/1")
	if b.selection = header.Selection; !header.Copy {
		s.promises = b.selection.promises
	}
	for _, anchor := range s.anchors {
		b.vouched = append(b.vouched, anchor.size)
	}
	if !b.body() {
		return
	}
	b.end()
	b.check("selection-end", max(b.selection.From, b.selection.Before) <= b.size)
	if header.Copy {
		b.check("checksum", b.line.Checksum != nil && *b.line.Checksum == b.sum)
	} else if b.check("manifest", b.line.Manifest != nil) {
		b.manifest()
	}
	b.check("bundle-end", strings.Trim(b.rest, "\n") == "")
	b.check("vouched", !header.Copy || slices.Contains(b.vouched, b.size))
}

// body reads up to the last line.
func (b *bundleCheck) body() (ok bool) {
	for ok = b.next(); ok && b.line.Cosigned != nil; ok = b.next() {
		b.cosignature(b.line.Cosigned.Key, b.line.Cosigned.Note)
	}
	for ok && b.line.Manifest == nil && b.line.Checksum == nil {
		if b.line.Skip != nil {
			ok = b.skip(b.line.Skip.Before, b.line.Skip.Subtrees) && b.next()
		} else {
			ok = b.commitLines() && b.next()
		}
	}
	return ok
}

func (b *bundleCheck) cosignature(key, text string) {
	b.check("cosigned-count", len(b.cosigned) < 64)
	name, id, public, _ := splitKey(key)
	h, line, _ := cutHead(text)
	signature, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(line, "— "+name+" "))
	signature, good := bytes.CutPrefix(signature, id)
	if good = good && err == nil && len(signature) > 8; good {
		body, _, _ := strings.Cut(h.note, "\n\n")
		good = signs(public, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", binary.BigEndian.Uint64(signature), body), signature[8:])
	}
	b.check("cosignature", good)
	b.addAnchor(h.note)
	if b.cosigned = append(b.cosigned, h); slices.Contains(b.given.Witnesses, key) {
		b.vouched = append(b.vouched, h.size)
	}
}

func (b *bundleCheck) commitLines() bool {
	var events []event
	size, longest := 5, 0
	for b.line.Event != nil {
		e := *b.line.Event
		events, size, longest = append(events, e), size+4+len(e.Leaf)+len(e.Detail), max(longest, len(e.Leaf), len(e.Detail))
		if !b.next() {
			return false
		}
	}
	if !b.check("line-order", len(events) > 0 && b.line.Head != "") {
		return false
	}
	b.check("commit-size", size+len(b.line.Head) <= maxCommit && longest <= maxPart)
	return b.commit(events, b.line.Head)
}

func (b *bundleCheck) skip(before uint64, roots []hash) bool {
	inside := func(h head) bool { return b.size < h.size && h.size < before }
	b.check("skip-selection", !b.selection.overlaps(b.size, before))
	if !b.check("skip-range", 0 < b.size && b.size < before && before < 1<<63) ||
		!b.check("skip-cosigned", !slices.ContainsFunc(b.cosigned, inside)) ||
		!b.check("skip-anchor", !slices.ContainsFunc(b.anchors, inside)) {
		return false
	}
	for ; b.size < before && len(roots) > 0; roots = roots[1:] {
		leaves := b.size & -b.size
		for b.size+leaves > before {
			leaves /= 2
		}
		b.grow(subtree{leaves, tlog.Hash(roots[0])})
	}
	b.check("skip-subtrees", b.size == before && len(roots) == 0)
	b.lastHead = ""
	b.passAnchors()
	return true
}

func (b *bundleCheck) manifest() {
	type claims struct {
		Origin string `json:"origin"`
		Size   uint64 `json:"size"`
		SHA256 hash   `json:"sha256"`
	}
	want := jwsHeader{"EdDSA", "fwlog.manifest+jws"}
	origin, _, public, _ := splitKey(b.key)
	header, byLog, good := openJWS[claims](public, b.line.Manifest.Log)
	if !b.check("manifest-signature", good && header == want) || !b.check("manifest-size", byLog.Size <= b.size) {
		return
	}
	b.check("manifest-claims", byLog == claims{origin, b.size, b.sum})
	header, bySeal, good := openJWS[claims](b.sealKey, b.line.Manifest.Seal)
	b.check("manifest-seal", good && header == want && bySeal == byLog)
}

var (
	proofSpelling  = regexp.MustCompile(`^c2sp\.org/tlog-proof@v1\nextra (\S+)\nindex (0|[1-9]\d*)\n((?:\S{44}\n)*)\n((?s:.*))$`)
	signatureLines = regexp.MustCompile(`^(— .*\n)*$`)
)

func (s *stranger) proof(text string) {
	m := append(proofSpelling.FindStringSubmatch(text), "", "", "", "", "")
	stored, extraErr := base64.StdEncoding.Strict().DecodeString(m[1])
	index, indexErr := strconv.ParseInt(m[2], 10, 64)
	h, rest, spelled := cutHead(m[4])
	var path tlog.RecordProof
	for line := range strings.FieldsSeq(m[3]) {
		step, err := tlog.ParseHash(line)
		path, spelled = append(path, step), spelled && err == nil
	}
	if !s.check("proof-spelling", spelled && cmp.Or(extraErr, indexErr) == nil && signatureLines.MatchString(rest)) {
		return
	}
	if s.check("proof-origin", h.origin == originOf(s.given.Key)) {
		s.check("proof-signature", h.signedBy(s.given.Key))
	}
	var l leaf
	s.check("proof-leaf", json.Unmarshal(stored, &l) == nil && l.V == 1 && l.Seq == uint64(index))
	s.check("proof-path", tlog.CheckRecord(path, int64(h.size), h.root, index, tlog.RecordHash(stored)) == nil)
	for _, anchor := range s.anchors {
		s.check("proof-anchor-origin", anchor.origin == h.origin)
		s.check("proof-anchor-root", anchor.size != h.size || anchor.root == h.root)
	}
	s.places["head"] = h.size
}

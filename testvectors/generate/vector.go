package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A vector is one file in logs/ or checks/. Its expected result is stated where it
// is made, and never taken from the verifier.
type vector struct {
	Description string   `json:"description"`
	Key         string   `json:"key"`
	Anchors     []string `json:"anchors,omitempty"`
	Witnesses   []string `json:"witnesses,omitempty"`
	Expect      result   `json:"expect"`
	// Exactly one of these is set.
	Commits [][]byte `json:"commits,omitzero"`
	Bundle  string   `json:"bundle,omitzero"`
	Proof   string   `json:"proof,omitzero"`
	Home    files    `json:"home,omitzero"`
}

type result struct {
	Fault         verify.Kind `json:"fault,omitzero"`
	Intact        uint64      `json:"intact"`
	Sealed        uint64      `json:"sealed,omitzero"`
	Gaps          []uint64    `json:"gaps,omitempty"`
	BadSignatures []uint64    `json:"bad_signatures,omitempty"`
	Unvouched     bool        `json:"unvouched,omitzero"`
	Unchecked     bool        `json:"unchecked,omitzero"`
}

func fault(kind verify.Kind, intact uint64) result { return result{Fault: kind, Intact: intact} }

func (v *vector) anchor(heads ...signer.Head) {
	for _, head := range heads {
		v.Anchors = append(v.Anchors, string(head.Note))
	}
}

// A checkSet holds the files of checks/, by the name of the one check that each breaks.
type checkSet map[string]*vector

func checkVectors() checkSet {
	s := checkSet{}
	for _, add := range []func(){
		s.addFrames, s.addLeaves, s.addGenesis, s.addHeads, s.addEvents, s.addSeals, s.addAnchors,
		s.addApprovers, s.addClaims,
		s.addLines, s.addCosigned, s.addSkips, s.addManifests, s.addCopies,
		s.addProofs, s.addRecords, s.addOutsideHeads, s.addPrunes, s.addErasures,
	} {
		add()
	}
	return s
}

// add returns a vector for l's key, which the caller must give its content.
func (s checkSet) add(name, description string, l *forge.Log, expect result) *vector {
	s[name] = &vector{Description: description, Key: l.Key.String(), Expect: expect}
	return s[name]
}

func framed(commits []events.Commit) [][]byte {
	frames := [][]byte{}
	for _, commit := range commits {
		frames = append(frames, must(commit.Encode()))
	}
	return frames
}

// replaced returns text with the first before made after.
func replaced[Text string | []byte](text Text, before, after string) Text {
	if !bytes.Contains([]byte(text), []byte(before)) {
		panic(fmt.Sprintf("%q is not in %q", before, text))
	}
	return Text(bytes.Replace([]byte(text), []byte(before), []byte(after), 1))
}

// jws signs with Ed25519, whatever alg says.
func jws[Claims any](key ed25519.PrivateKey, alg, typ string, claims Claims) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode(fmt.Appendf(nil, `{"alg":%q,"typ":%q}`, alg, typ)) + "." + encode(must(json.Marshal(claims)))
	return signed + "." + encode(ed25519.Sign(key, []byte(signed)))
}

func newKey() ed25519.PrivateKey { return ed25519.PrivateKey(signer.NewSealKey()) }

// impostor signs under l's origin, with another key.
func impostor(l *forge.Log) *signer.LogKey { return must(signer.NewLogKey(l.Key.Origin(), newKey())) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

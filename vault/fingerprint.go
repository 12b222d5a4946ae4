package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"math/bits"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// MinLength is the length of the shortest value that has a fingerprint, not
// counting dots and line ends. Shorter ones turn up in ordinary text.
const MinLength = window

const (
	// window is how many bytes the rolling hash covers: one machine word.
	window = 8
	// anchorBits is all that a fingerprint says about a part of its value. More
	// would let whoever holds the key guess a value piece by piece.
	anchorBits = 20

	printVersion = 1
)

// A pattern stands for the folded form of one value.
type pattern struct {
	length int
	// anchor is the rolling hash of the middle of the value, which unlike its
	// ends is rarely shared with other text.
	anchor uint32
	tag    tag
}

// A tag is the HMAC that confirms a match.
type tag [10]byte

// A Fingerprinter makes the fingerprints of one home.
//
// A fingerprint is a version byte and then AES blocks, each an encrypted
// pattern. So without the key it shows neither a value's length nor whether two
// values have a part in common.
type Fingerprinter struct {
	multiplier uint64
	block      cipher.Block
	// macs holds keyed HMACs, which cost more to make than to use.
	macs sync.Pool
}

// NewFingerprinter derives the keys of fingerprints from key.
func NewFingerprinter(key signer.DigestKey) *Fingerprinter {
	rollKey, blockKey := key.Derive("fingerprint anchor"), key.Derive("fingerprint block")
	block, err := aes.NewCipher(blockKey[:])
	if err != nil {
		panic(err) // the key's size is fixed
	}
	f := &Fingerprinter{multiplier: binary.BigEndian.Uint64(rollKey[:]) | 1, block: block}
	tagKey := key.Derive("fingerprint tag")
	f.macs.New = func() any { return hmac.New(sha256.New, tagKey[:]) }
	return f
}

// Fingerprint returns the fingerprint of value, always the same one, or nil
// when value is shorter than [MinLength] or longer than [MaxValue].
func (f *Fingerprinter) Fingerprint(value []byte) events.Fingerprint {
	if !Recognisable(value) {
		return nil
	}
	fingerprint := f.appendPattern([]byte{printVersion}, f.pattern(fold(nil, value)))
	if reversed, differs := reverseRunes(value); differs {
		fingerprint = f.appendPattern(fingerprint, f.pattern(fold(nil, reversed)))
	}
	return fingerprint
}

// Recognisable reports whether value has a fingerprint.
func Recognisable(value []byte) bool {
	return len(value) <= MaxValue && len(fold(nil, value)) >= MinLength
}

func (f *Fingerprinter) pattern(folded []byte) pattern {
	return pattern{len(folded), f.anchor(folded[anchorOffset(len(folded)):]), f.tag(folded)}
}

// anchor returns the rolling hash of the first window of folded.
func (f *Fingerprinter) anchor(folded []byte) uint32 {
	return anchorOf(binary.BigEndian.Uint64(folded), f.multiplier)
}

func anchorOffset(length int) int { return (length - window) / 2 }

// anchorOf is a multiply-shift hash that is the same for a window and its
// mirror image, so that one pass finds values forwards and reversed.
func anchorOf(word, multiplier uint64) uint32 {
	return uint32(min(word, bits.ReverseBytes64(word)) * multiplier >> (64 - anchorBits))
}

func (f *Fingerprinter) tag(folded []byte) tag {
	mac := f.macs.Get().(hash.Hash)
	defer f.macs.Put(mac)
	mac.Reset()
	mac.Write(folded)
	return tag(mac.Sum(nil))
}

func (f *Fingerprinter) appendPattern(dst []byte, p pattern) []byte {
	var block [aes.BlockSize]byte
	binary.BigEndian.PutUint64(block[:], uint64(p.length)<<40|uint64(p.anchor)<<16)
	copy(block[6:], p.tag[:])
	f.block.Encrypt(block[:], block[:])
	return append(dst, block[:]...)
}

// patterns opens a fingerprint. One of another version or key holds none.
func (f *Fingerprinter) patterns(fingerprint events.Fingerprint) []pattern {
	if len(fingerprint)%aes.BlockSize != 1 || fingerprint[0] != printVersion {
		return nil
	}
	var patterns []pattern
	for sealed := range slices.Chunk(fingerprint[1:], aes.BlockSize) {
		var block [aes.BlockSize]byte
		f.block.Decrypt(block[:], sealed)
		head := binary.BigEndian.Uint64(block[:])
		p := pattern{int(head >> 40), uint32(head>>16) & (1<<24 - 1), tag(block[6:])}
		if p.length >= window && p.length <= MaxValue && p.anchor < 1<<anchorBits {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// reverseRunes reverses text as rev(1) does, when that differs from reversing
// its bytes.
func reverseRunes(text []byte) (reversed []byte, differs bool) {
	if !utf8.Valid(text) || utf8.RuneCount(text) == len(text) {
		return nil, false
	}
	runes := []rune(string(text))
	slices.Reverse(runes)
	return []byte(string(runes)), true
}

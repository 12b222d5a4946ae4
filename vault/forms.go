package vault

import (
	"bytes"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
)

// formsOf returns the folded ways to write value, apart from escapes. Whoever has
// the value can look for these directly, which is several times as fast as
// decoding the text.
func formsOf(value []byte) [][]byte {
	reversed := slices.Clone(value)
	slices.Reverse(reversed)
	all := [][]byte{value, reversed}
	if reversed, differs := reverseRunes(value); differs {
		all = append(all, reversed)
	}
	all = append(all, hex.AppendEncode(nil, value), fmt.Appendf(nil, "% x", value))
	all = appendAligned(all, value, 5, base32.StdEncoding.AppendEncode)
	all = appendAligned(all, value, 6, base64.StdEncoding.AppendEncode)
	all = appendAligned(all, value, 6, base64.URLEncoding.AppendEncode)
	for i, text := range all {
		all[i] = fold(nil, text)
	}
	slices.SortFunc(all, bytes.Compare)
	return slices.CompactFunc(all, bytes.Equal)
}

// appendAligned appends value as it is encoded alone, as echo would pass it on,
// and at each alignment within other data. There, the digits at either end that
// depend on that data are left out.
func appendAligned(forms [][]byte, value []byte, bits int, encode func(dst, src []byte) []byte) [][]byte {
	alone := encode(nil, value)
	forms = append(forms, alone, bytes.TrimRight(alone, "="), encode(nil, append(slices.Clip(value), '\n')))
	for before := 0; before == 0 || before*8%bits != 0; before++ {
		digits := encode(nil, append(make([]byte, before), value...))
		forms = append(forms, digits[(before*8+bits-1)/bits:(before+len(value))*8/bits])
	}
	return forms
}

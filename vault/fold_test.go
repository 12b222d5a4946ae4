package vault

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestFoldingByWordsFollowsTheTable(t *testing.T) {
	t.Parallel()
	const alphabet = "aZ.+\r\n\x00\x01\x7f\x80\x81\xff"
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text, want []byte
		for range random.IntN(3 * wordSize) {
			c := alphabet[random.IntN(len(alphabet))]
			if text = append(text, c); folding[c] != ignored {
				want = append(want, folding[c])
			}
		}
		if got := fold(nil, text); !bytes.Equal(got, want) {
			t.Fatalf("%q folds to %q, want %q", text, got, want)
		}
	}
}

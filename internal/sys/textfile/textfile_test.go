package textfile

import (
	"errors"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEveryEncodingReadsAlikeAndIsSavedAsItWas(t *testing.T) {
	for _, saved := range []string{"é\n", "\ufeffé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		text, err := Read(iotest.OneByteReader(strings.NewReader(saved)), len("é\n"))
		if text != "é\n" || err != nil {
			t.Errorf("%q reads as %q, %v", saved, text, err)
		}
		e := EncodingOf([]byte(saved))
		if again := e.File([]byte(text)); string(again) != saved {
			t.Errorf("%q is saved again as %q", saved, again)
		}
		if longer := Decode(append([]byte(saved), e.More([]byte("ü"))...)); string(longer) != "é\nü" {
			t.Errorf("%q with more reads as %q", saved, longer)
		}
		if _, err := Read(strings.NewReader(saved), len("é")); !errors.Is(err, ErrTooLong) {
			t.Errorf("%q past its limit gives %v", saved, err)
		}
	}
}

func TestBytesThatAreNoTextPassAsTheyAre(t *testing.T) {
	for _, saved := range []string{"", "\xff", "caf\xe9", "a\ufeff"} {
		if got := Decode([]byte(saved)); string(got) != saved {
			t.Errorf("%q reads as %q", saved, got)
		}
	}
}

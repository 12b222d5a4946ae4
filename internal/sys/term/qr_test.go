package term

import (
	"strings"
	"testing"

	"rsc.io/qr"
)

func TestAQRCodeHasEachModuleInItsPlace(t *testing.T) {
	t.Parallel()
	const link, margin = "https://laptop.tail1234.ts.net/pair#ABCDEFGHIJKLMNOPQRSTUVWXYZ", 4
	want, _ := qr.Encode(link, qr.L)
	drawn, err := QR(link)
	lines := strings.Split(strings.NewReplacer("\x1b[30;107m", "", "\x1b[0m", "").Replace(strings.TrimSpace(drawn)), "\n")
	if err != nil || 2*len(lines) < want.Size+2*margin || len(lines) > 24 {
		t.Fatalf("%d lines, %v", len(lines), err)
	}
	for row, line := range lines {
		for column, block := range []rune(line) {
			x, y := column-margin, 2*row-margin
			if strings.ContainsRune("▀█", block) != want.Black(x, y) || strings.ContainsRune("▄█", block) != want.Black(x, y+1) {
				t.Fatalf("%q at line %d, column %d", block, row, column)
			}
		}
	}
}

package vaulttest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
)

// HundredValues returns random values of many lengths.
func HundredValues() []string {
	values := make([]string, 100)
	for i := range values {
		values[i] = "tok_" + (rand.Text() + rand.Text())[:16+i%32]
	}
	return values
}

// Outputs returns 4 MiB each of some kinds of output.
func Outputs(values []string) map[string][]byte {
	fill := func(line func(i int) string) (text []byte) {
		for i := 0; len(text) < 4<<20; i++ {
			text = append(text, line(i)...)
		}
		return text
	}
	build := func(i int) string {
		return fmt.Sprintf("ok  \texample.com/project/internal/pkg%d\t0.%03ds\tcompiled %d files, no warnings\n", i, i%1000, i%97)
	}
	return map[string][]byte{
		"build log": fill(build),
		"value every 100 lines": fill(func(i int) string {
			if i%100 == 0 {
				return "token=" + values[i/100%len(values)] + "\n"
			}
			return build(i)
		}),
		"escaped JSON": fill(func(i int) string {
			return fmt.Sprintf(`{"level":"info","msg":"GET \"/search?q=a%%20b&page=%d\" done\n","ms":%d}`+"\n", i, i%311)
		}),
		"base64": fill(func(int) string {
			return base64.StdEncoding.EncodeToString([]byte(rand.Text() + rand.Text()))[:68] + "\n"
		}),
	}
}

package judge

import (
	"testing"
)

func TestArgumentsLeaveOutContent(t *testing.T) {
	for input, want := range map[string]string{
		`{"path":"a","content":"secret"}`:         `{"path":"a","content":"[6 bytes]"}`,
		`{"edits":[{"newText":"abc","line":3}]}`:  `{"edits":[{"newText":"[3 bytes]","line":3}]}`,
		`{"text":["a","bc"],"name":"content"}`:    `{"text":["[1 bytes]","[2 bytes]"],"name":"content"}`,
		`{"body":{"summary":"abc"},"title":"hi"}`: `{"body":{"summary":"[3 bytes]"},"title":"hi"}`,
	} {
		if got := arguments([]byte(input)); got != want {
			t.Errorf("%s: got %s, want %s", input, got, want)
		}
	}
}

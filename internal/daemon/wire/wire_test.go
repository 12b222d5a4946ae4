package wire

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"
)

func TestAHookSurvivesTheWire(t *testing.T) {
	now := time.UnixMilli(1_800_000_000_123)
	sent := Hook{
		ID: NewID(now), Agent: "codex", Key: "key", ParentPID: 42, Dir: "/a b",
		Env: []string{"HOME=/h", "PATH=a\nb"}, Size: 9, Payload: []byte("\x00\xff{}"),
	}
	var conn bytes.Buffer
	if err := WriteRequest(&conn, sent.Request()); err != nil {
		t.Fatal(err)
	}
	req, err := ReadRequest(&conn)
	if got := ParseHook(req); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v; want %+v", got, err, sent)
	}
	if at := ulid.ULID(sent.ID).Timestamp(); !at.Equal(now) || sent.ID == NewID(now) {
		t.Errorf("the id is of %v, or is not unique", at)
	}
}

func TestOtherReleasesAreUnderstood(t *testing.T) {
	req := Hook{Agent: "claude", Payload: []byte("{}")}.Request()
	later, earlier := req, req
	later.Args, earlier.Args = append(slices.Clone(req.Args), []byte("new")), req.Args[:2]
	if got := ParseHook(later); string(got.Payload) != "{}" {
		t.Errorf("with a field added, got %+v", got)
	}
	if got := ParseHook(earlier); got.Agent != "claude" || got.Payload != nil {
		t.Errorf("with fields missing, got %+v", got)
	}
}

func TestOnlyListedVariablesAreForwarded(t *testing.T) {
	got := Forwarded([]string{"HOME=/h", "ANTHROPIC_API_KEY=k", "HOMEBREW_TOKEN=k", "CI=1"})
	if want := []string{"HOME=/h", "CI=1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Whatever is accepted has one spelling, so no cut message passes for a whole one.
func FuzzRead(f *testing.F) {
	var whole bytes.Buffer
	if err := WriteReply(&whole, Reply{Done, Output{Stdout: []byte("out"), Exit: 2}.Values()}); err != nil {
		f.Fatal(err)
	}
	for n := range whole.Len() + 1 {
		f.Add(whole.Bytes()[:n])
	}
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, message []byte) {
		reply, err := ReadReply(bytes.NewReader(message))
		if err != nil {
			return
		}
		var again bytes.Buffer
		if err := WriteReply(&again, reply); err != nil || !bytes.HasPrefix(message, again.Bytes()) {
			t.Errorf("%q was read as %+v, which is written as %q, %v", message, reply, &again, err)
		}
	})
}

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func appendEvents(u *fwtest.User, eventType, input string) fwtest.Result {
	return u.Exec(u.Command("fwlog", "log", "append", "--type", eventType), input)
}

func TestAppendedEventsAreRedactedAndSeenByEveryReader(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	value, s := u.add("api"), u.Start()
	got := appendEvents(u.User, "x.deploy", fmt.Sprintf(`{"type":"session.stop","critical":true,"password":"hunter22","used":%q,"say":"\u001b[2J"}`, value))
	if got.Code != 0 {
		t.Fatal(got.Stderr)
	}
	s.Shell("ls").Want(fwtest.Allowed)
	ev := u.Events("x.deploy")[0]
	if got.Stdout != fmt.Sprintln(ev.Seq) || ev.Critical || ev.Session != "" {
		t.Errorf("append gave %+v, and the leaf is %+v", got, ev.Leaf)
	}
	bundle := filepath.Join(u.Home, "log.jsonl")
	u.Must("export", "--out", bundle)
	exported, err := os.ReadFile(bundle)
	u.check(err)
	for _, shown := range []string{u.Must("show", fmt.Sprint(ev.Seq)), u.Must("tail", "--type", "x", "--json"), string(exported)} {
		fwtest.Contains(t, shown, "x.deploy", "[redacted]", "vault://api")
		if strings.Contains(shown, value) || strings.Contains(shown, "hunter22") || strings.Contains(shown, "\x1b") {
			t.Errorf("a secret or an escape is shown:\n%s", shown)
		}
	}
	fwtest.Contains(t, u.Must("tail"), "x.deploy", `{"type":"session.stop"`)
	u.Must("verify")
	u.Must("replay", "--check")
}

func TestAppendReadsJSONAsItIsSaved(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	const lines = "{\"n\":1}\r\n\r\n{\"n\":2}"
	for i, input := range []string{
		lines, string(textfile.MarkedUTF8.File([]byte(lines))), string(textfile.UTF16LE.File([]byte(lines))),
		"{\n  \"n\": 1\n}\n{\n  \"n\": 2\n}\n", `[{"n":1}, {"n":2}]`, "[]\n[{\"n\":1}]\n{\"a\":\"caf\xe9\",\"n\":2}\n",
	} {
		name := fmt.Sprint("x.n", i)
		got, stored := appendEvents(u, name, input), u.Events(events.Type(name))
		if len(stored) != 2 || got.Stdout != fmt.Sprintf("%d\n%d\n", stored[0].Seq, stored[1].Seq) {
			t.Fatalf("%q gave %+v and %d events", input, got, len(stored))
		}
		fwtest.Contains(t, string(stored[1].Detail.(*events.Custom).JSON), `"n":2}`)
	}
	large := `{"text":"` + strings.Repeat("a ", 30_000) + `"}`
	if got := appendEvents(u, "x.many", strings.Repeat("{}\n", 3000)+strings.Repeat(large, 12)); strings.Count(got.Stdout, "\n") != 3012 || len(u.Events("x.many")) != 3012 {
		t.Errorf("more than one commit's worth gave %d: %s", got.Code, got.Stderr)
	}
}

func TestAppendStopsAtWhatItRefuses(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	for _, name := range []string{"", "policy", "deploy", "x", "x.", "x.Deploy", "x.a b", "x.a\n", "x." + strings.Repeat("a", 63)} {
		fwtest.Contains(t, u.Want(2, "log", "append", "--type", name).Stderr, "x.NAME")
	}
	refused := map[string]string{
		`password=hunter22`: "not JSON at byte 9", `"text"`: "is a JSON object", `[[{}]]`: "is a JSON object", `{"a":[`: "not JSON", `{"a":"`: "not JSON",
		`{"a":1,"a":2}`: "named twice", `{"salt":1}`: `"salt"`,
		`{"a":[` + strings.Repeat(`{"password":"abcdefg1"},`, 2600) + `0]}`: "once its secrets are redacted",
		`{"a":"` + strings.Repeat("a", events.MaxPart) + `"}`:               "65535 bytes", `{"a":"` + strings.Repeat("a", 2<<20): "65535 bytes",
	}
	for input, want := range refused {
		got := appendEvents(u, "x.a", "{\"ok\":1}\n"+input+"\n{}x")
		if fwtest.Contains(t, got.Stderr, "object 2 and any after it", want); got.Code != 1 || strings.Count(got.Stdout, "\n") != 1 {
			t.Errorf("%.40s gave %+v", input, got)
		}
	}
	if stored := u.Events("x.a"); len(stored) != len(refused) {
		t.Errorf("%d events are stored, and %d were acknowledged", len(stored), len(refused))
	}
	fwtest.Contains(t, appendEvents(u, "x.a", `{"a":`).Stderr, "cut off")
	own := client.External{Type: events.TypePause, Objects: []jsontext.Value{[]byte("{}")}}
	if _, err := client.AppendMethod.Ask(t.Context(), home.Dir(u.Data), own); err == nil {
		t.Error("the daemon appended a type of fwlog's own")
	}
}

func TestAppendAnswersEachLineBeforeTheNext(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	cmd := u.Command("fwlog", "log", "append", "--type", "x.step", "--json")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if inErr != nil || outErr != nil || cmd.Start() != nil {
		t.Fatal("cannot start append")
	}
	replies := bufio.NewScanner(out)
	for i := range 2 {
		fmt.Fprintln(in, "{}")
		if replies.Scan(); replies.Text() != fmt.Sprintf(`{"seq":%d}`, u.Events("x.step")[i].Seq) {
			t.Errorf("got %q", replies.Text())
		}
	}
	if cmd.Process.Signal(os.Interrupt) != nil || cmd.Wait() == nil {
		t.Error("an interrupted append claims to have read all")
	}
}

func TestAnAppendThatIsSentAgainIsRecordedOnce(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	u.Start()
	request := wire.Request{Method: string(client.AppendMethod), Args: [][]byte{fmt.Appendf(nil, `{"id":"%s","type":"x.a","objects":[{},{}]}`, ulid.Make())}}
	for _, request.Again = range []bool{false, true} {
		reply, err := wire.Client{Home: home.Dir(u.Data)}.Do(request)
		if stored := u.Events("x.a"); err != nil || len(stored) != 2 || string(reply.Value(0)) != fmt.Sprintf(`{"first":%d,"count":2}`, stored[0].Seq) {
			t.Fatalf("got %s, %v, and %d events", reply.Value(0), err, len(stored))
		}
	}
}

package curl

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/vault"
)

const authorised = `curl -H "Authorization: Bearer vault://api" `

func only(t *testing.T, command string) Invocation {
	t.Helper()
	found := Find(command)
	if len(found) != 1 {
		t.Fatalf("%s: found %d invocations", command, len(found))
	}
	return found[0]
}

func TestWhereAReferenceGoes(t *testing.T) {
	for command, want := range map[string]string{
		authorised + `https://API.example:443/v1`:                                   "api.example",
		authorised + `-fsSL -o /dev/null -w '%{http_code}' https://a.example`:       "a.example",
		authorised + `"https://a.example:8443/$id" --url https://a.example:8443`:    "a.example:8443",
		`x=$(timeout 5 /usr/bin/curl -sXPOST -dk=vault://api -- https://a.example)`: "a.example",
		authorised + `http://a.example | jq .`:                                      "a.example over http",
	} {
		in := only(t, command)
		got := in.Host
		if in.Plain {
			got += " over http"
		}
		if in.Err != nil || got != want || !cmp.Equal(in.Refs, []vault.Ref{{Name: "api"}}) {
			t.Errorf("%s: sends %v to %q, %v", command, in.Refs, got, in.Err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for rest, want := range map[string]string{
		`-sk`: "-k is not allowed", `--insec`: "not among", `-x http://p.example`: "elsewhere",
		`--resolve a.example:443:192.0.2.1`: "elsewhere", `--next`: "elsewhere", `-H 'host : b.example'`: "Host header",
		`-v`: "record", `--trace-ascii -`: "record", `-K cfg`: "from a file", `-oout`: "with a file", `-O`: "to a file",
		`-D headers`: "with a file", `-w '%output{f}'`: "with a file", `https://b.example`: "one host",
		`http://a.example`: "one host", `a.example`: "write the address out", `ftp://a.example`: "write the address out",
		`https://a.example@b.example`: "no user", `'https://a.example\@b.example'`: "no user", `"https://a.example$x"`: "variable",
		`'https://{a,b}.example'`: "write the address out", `$flags`: "variable", `https://a.example/?k=vault://api`: "header or a body",
		`-G -d k=vault://api`: "header or a body", `-d @vault://api`: "header or a body", `-F f=@vault://api`: "header or a body",
		`-w vault://api`: "header or a body", `-b vault://api`: "header or a body", `-d`: "needs a value",
	} {
		if err := only(t, authorised+"https://a.example "+rest).Err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rest, err, want)
		}
	}
}

func TestValuesStayData(t *testing.T) {
	values := map[vault.Ref][]byte{{Name: "v"}: []byte("@a\"b\nurl = c")}
	for args, want := range map[string]string{
		`-d vault://v`:               `data-raw = "@a\"b\nurl = c"`,
		`-F f=vault://v`:             `form-string = "f=@a\"b\nurl = c"`,
		`--data-urlencode vault://v`: `data-urlencode = "=@a\"b\nurl = c"`,
		`--json '{"k":"vault://v"}'`: `json = "{\"k\":\"@a\\\"b\\nurl = c\"}"`,
		`--json vault://v`:           "a file's name",
		`-H 'X: vault://v'`:          "holds a line end",
	} {
		launch, err := only(t, "curl https://a.example "+args).Launch(values)
		config := launch.Piped
		if err != nil {
			config = []byte(err.Error())
		}
		if !strings.Contains(string(config), want) {
			t.Errorf("%s: got %s, want %s", args, config, want)
		}
	}
}

func TestMatchesOnlyItsOwnArguments(t *testing.T) {
	in := only(t, `curl -d "a=\"vault://v\"" "https://a.example/$id"`)
	for args, want := range map[string]bool{
		`-d a="vault://v" https://a.example/7`:    true,
		`-d b="vault://v" https://a.example/7`:    false,
		`-d a="vault://v" https://a.example/7 -i`: false,
	} {
		if got := in.Matches(strings.Fields(args)); got != want {
			t.Errorf("Matches(%s) = %v", args, got)
		}
	}
}

func TestRewrite(t *testing.T) {
	const command = `curl https://a.example && curl -u me:vault://v https://a.example | jq .`
	const want = `false && curl -u me:vault://v https://a.example; curl https://a.example && /usr/bin/env '/it'\''s/fwlog' run --home '/my home' --ticket T -- curl -u me:vault://v https://a.example | jq .`
	got := Rewrite(command, "/it's/fwlog", "/my home", func(Invocation) string { return "T" })
	if got != want || Original(got) != command {
		t.Errorf("rewritten as %s, and back as %s", got, Original(got))
	}
}

func TestVet(t *testing.T) {
	reported := []events.Effect{{Kind: events.EffectUseSecret, By: "curl", Target: "vault://api", Host: "a.example"}}
	for _, test := range []struct {
		command    string
		canRewrite bool
		note       string
	}{
		{authorised + "https://a.example", true, ""},
		{authorised + "https://a.example", false, errNoRewrite.Error()},
		{"sh -c '" + authorised + "https://a.example'", true, errIndirect.Error()},
	} {
		got := Vet(effect.Call{Kind: effect.Shell, Command: test.command}, reported, test.canRewrite)
		if len(got) != 1 || got[0].Note != test.note || got[0].Has(events.TraitUnsafe) != (test.note != "") {
			t.Errorf("%s: got %+v", test.command, got)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add(authorised + `-sd $'a\n' "https://a.example/$(curl -d vault://b https://b.example)"`)
	f.Add(`wget -nv -qO- --header="A: vault://a" --quiet= --post-data= https://a.example`)
	f.Add("ls '/tmp'; curl -- - vault://a")
	f.Add("echo `curl -u vault://a https://a.example`")
	f.Fuzz(func(t *testing.T, command string) {
		rewritten := Rewrite(command, "/bin/fwlog", "/home", func(Invocation) string { return "T" })
		if back := Original(rewritten); back != command && !strings.Contains(command, "--ticket") {
			t.Errorf("%q came back as %q", command, back)
		}
	})
}

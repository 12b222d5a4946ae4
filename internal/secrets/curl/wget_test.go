package curl

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/vault"
)

func TestWgetRefusals(t *testing.T) {
	for rest, want := range map[string]string{
		``: "add -O -", `-O out`: "with a file", `-O- -O out`: "with a file", `-qdO-`: "record", `-O- -e use_proxy=on`: "other options",
		`-O- --config=rc`: "other options", `-O- -r`: "elsewhere", `-O- -i list`: "elsewhere", `-O- -o log`: "to a file",
		`-O- --no-check-certificate`: "who the host is", `-O- --no-check`: "not among", `-O- --spider=off`: "not among", `-O- -nc`: "not among",
		`-O- --header=Host:b.example`: "Host header", `-O- https://b.example`: "one host", `-O- -- --debug`: "write the address out",
		`-O- --post-file=vault://api`: "header or a body", `-O- https://a.example/?k=vault://api`: "header or a body", `-O`: "needs a value",
	} {
		if err := only(t, "wget --header 'A: vault://api' https://a.example "+rest).Err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rest, err, want)
		}
	}
}

func TestWgetGetsValuesInFiles(t *testing.T) {
	values := map[vault.Ref][]byte{{Name: "v"}: []byte("@a b"), {Name: "lines"}: []byte("a\ndebug = on"), {Name: "spaced"}: []byte("a ")}
	launch, err := only(t, `wget -nv -qO - --max-redirect=9 --password=vault://v --user me --post-data k=vault://lines https://a.example/`).Launch(values)
	want := Launch{
		Args: strings.Fields(`wget --config=/dev/fd/3 --max-redirect=0 --no-proxy --no-netrc --no-hsts --no-verbose --quiet
			--output-document=- --user=me --post-file=/dev/fd/4 https://a.example/`),
		Files: [][]byte{[]byte("password = @a b\n"), []byte("k=a%0Adebug+%3D+on")},
	}
	if diff := cmp.Diff(want, launch); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, option := range []string{"--header=A:vault://lines", "--password=vault://spaced", "-U 'vault://v\ndebug = on'"} {
		if launch, err := only(t, "wget -O- https://a.example/ "+option).Launch(values); err == nil {
			t.Errorf("%s: got %q", option, launch.Files)
		}
	}
}

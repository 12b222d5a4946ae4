package dotenv

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const sample = `# settings
export PLAIN=abc
 SPACED = two words   # why
HASH=a#b$c${D}
LEADING=#abc
EMPTY=
ONLY_COMMENT= # nothing
DOUBLE="a # b \"c\" \n \$d \q"# tight
SINGLE='a \n $b "c" it'\''s'
EQUALS=YQ==
APOSTROPHE=it's
PEM="-----BEGIN-----
  YWJj+Q=

-----END-----"
LAST=café`

var sampleValues = []string{
	"PLAIN=abc", "SPACED=two words", "HASH=a#b$c${D}", "LEADING=#abc", "EMPTY=", "ONLY_COMMENT=",
	"DOUBLE=a # b \"c\" \n $d \\q", `SINGLE=a \n $b "c" it's`, "EQUALS=YQ==", "APOSTROPHE=it's",
	"PEM=-----BEGIN-----\n  YWJj+Q=\n\n-----END-----", "LAST=café",
}

func assignments(entries []Entry) []string {
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Name+"="+entry.Value)
	}
	return all
}

func TestParseAsPeopleSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":        sample,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n") + "\r\n\r\n",
		"CR":           strings.ReplaceAll(sample, "\n", "\r"),
		"UTF-16":       utf16,
	} {
		entries, err := Parse([]byte(text))
		if diff := cmp.Diff(sampleValues, assignments(entries)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		} else if last := entries[len(entries)-1]; last.Line != 16 {
			t.Errorf("%s: the last entry is on line %d", name, last.Line)
		}
	}
}

func TestErrorsNameTheLineAndNoValue(t *testing.T) {
	for _, text := range []string{
		"A=1\nB=\"s3cret\n",
		"A=1\r\nB='s3cret\r\nC=2\r\n",
		"A=1\nB=\"s3cret\nC=\"other\"\n",
		"A=1\nB=\"s3cret\nMY_KEY=\"\n",
		"A=1\nB=\"s3cret\\\"\n",
		"A=1\nB=\"s3\"cret\"\n",
		"A=1\ns3cret\n",
		"A=1\nmy s3cret=x\n",
		"A=1\n=s3cret\n",
		"A=1\nB=s3\x00cret\n",
	} {
		entries, err := Parse([]byte(text))
		syntax, ok := errors.AsType[*SyntaxError](err)
		if !ok || syntax.Line != 2 || entries != nil || strings.Contains(err.Error(), "cret") {
			t.Errorf("%q: got %v, %v", text, entries, err)
		}
	}
	if _, err := Parse([]byte(strings.Repeat("\n", MaxSize+1))); err == nil {
		t.Error("a file past the limit was read")
	}
}

func TestRewriteChangesOnlyValues(t *testing.T) {
	const before = "\ufeff" + "# top\r\nexport A = 'x\r\ny' # why\r\nKEEP=1\r\nB=\"z\"#tight\r\nC=w"
	const want = "\ufeff" + "# top\r\nexport A = ref:A # why\r\nKEEP=1\r\nB=\"ref:B\"#tight\r\nC=ref:C"
	got, err := Rewrite([]byte(before), func(e Entry) (string, bool) { return "ref:" + e.Name, e.Name != "KEEP" })
	if err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestABareNameAssignsNothing(t *testing.T) {
	const text = "DEBUG\r\nexport S3_BUCKET \nhttp_proxy # as in a=b\nA=1\nLAST"
	entries, err := Parse([]byte(text))
	var bare []string
	for _, entry := range entries {
		if entry.Bare {
			bare = append(bare, entry.Name)
		}
	}
	if diff := cmp.Diff([]string{"DEBUG", "S3_BUCKET", "http_proxy", "LAST"}, bare); err != nil || diff != "" || entries[3].Value != "1" {
		t.Errorf("got %+v, %v", entries, err)
	}
	got, err := Rewrite([]byte(text), func(Entry) (string, bool) { return "2", true })
	if want := strings.Replace(text, "A=1", "A=2", 1); err != nil || string(got) != want {
		t.Errorf("rewritten as %q, %v", got, err)
	}
}

func FuzzQuote(f *testing.F) {
	for _, seed := range append(sampleValues, "", " a\t", "a\r\nMY_KEY=", `\`, "$a'`", "#") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !CanHold([]byte(value)) {
			return
		}
		text, err := Rewrite([]byte("A=x\nB='x';\nC='x'# why\n"), func(Entry) (string, bool) { return value, true })
		entries, parseErr := Parse(text)
		if diff := cmp.Diff([]string{"A=" + value, "B=" + value, "C=" + value}, assignments(entries)); diff != "" {
			t.Errorf("%q was written as %q: %v, %v\n%s", value, text, err, parseErr, diff)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{sample, "A=\"x\r\n", "\xff\xfeA\x00=\x001\x00", "export=1;\rB=`a`;", "A='a'\\''"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := Parse(data)
		if err != nil {
			return
		}
		rewritten, err := Rewrite(data, func(e Entry) (string, bool) { return "vault://a#b", e.Value != "" })
		if err != nil {
			t.Fatal(err)
		}
		for i, entry := range entries {
			if entry.Value != "" {
				entries[i].Value = "vault://a#b"
			}
		}
		again, err := Parse(rewritten)
		if diff := cmp.Diff(assignments(entries), assignments(again)); err != nil || diff != "" {
			t.Errorf("%q was rewritten as %q: %v\n%s", data, rewritten, err, diff)
		}
	})
}

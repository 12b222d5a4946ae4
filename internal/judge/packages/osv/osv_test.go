package osv

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/packages"
)

// record returns an advisory about every version of a package. more are further members.
func record(id, ecosystem, name, more string) string {
	return fmt.Sprintf(`{"id":%q,%s"affected":[{"package":{"ecosystem":%q,"name":%q},"ranges":[{"type":"SEMVER","events":[{"introduced":"0"}]}]}]}`,
		id, more, ecosystem, name)
}

func zipped(t *testing.T, advisories ...string) string {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for i, text := range advisories {
		entry, _ := w.Create(fmt.Sprint(i, ".json"))
		fmt.Fprint(entry, text)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.String()
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

type testHome struct {
	*testing.T
	store   *packages.Store
	inForce events.PackageIndex
	refusal error
}

func newHome(t *testing.T) *testHome { return &testHome{T: t, store: packages.NewStore(t.TempDir())} }

func (h *testHome) update(from string) error {
	u := Update{Store: h.store, From: from, Progress: func(string) {}, Record: func(index *events.PackageIndex) error {
		if h.refusal == nil {
			h.inForce = *index
		}
		return h.refusal
	}}
	_, err := u.Run(h.Context())
	return err
}

// wantListed checks which of some npm packages the index in force lists.
func (h *testHome) wantListed(names, want string) {
	h.Helper()
	var all []packages.Package
	for name := range strings.FieldsSeq(names) {
		all = append(all, packages.Package{Ecosystem: packages.NPM, Name: name})
	}
	findings, err := h.store.Check(h.inForce.Digest, all, time.Now())
	var got []string
	for _, f := range findings {
		got = append(got, f.Package.Name)
	}
	if strings.Join(got, " ") != want || err != nil {
		h.Errorf("it lists %q, %v; want %q", got, err, want)
	}
}

func TestOnlyMalwareThatIsNotWithdrawnIsListed(t *testing.T) {
	h := newHome(t)
	err := h.update(folder(t, map[string]string{
		"a/all.ZIP": zipped(t,
			record("MAL-1", "npm", "Mal", ""), record("MAL-2", "Maven", "other", ""), record("GHSA-1", "npm", "flawed", ""),
			record("GHSA-2", "npm", "embedded", `"database_specific":{"cwe_ids":["CWE-506"]},`),
			record("MAL-3", "npm", "cleared", `"modified":"2026-02-01T00:00:00Z","withdrawn":"2026-02-01T00:00:00Z",`)),
		"b/older.json": record("MAL-3", "npm", "cleared", `"modified":"2026-01-01T00:00:00.5Z",`),
		"array.json":   "\ufeff[" + record("MAL-4", "npm", "first", `"withdrawn":null,`) + ",\r\n" + record("MAL-5", "npm", "second", "") + "]\r\n",
		"rustsec.json": `{"id":"RUSTSEC-1","affected":[{"package":{"ecosystem":"crates.io","name":"a"},"database_specific":{"categories":["malicious"]}}]}`,
		"README.md":    "Not an advisory.", "._array.json": "\x00", ".git/x.json": "{",
	}))
	if err != nil {
		t.Fatal(err)
	}
	h.wantListed("mal other flawed embedded cleared first second", "mal embedded first second")
	if got := fmt.Sprint(h.inForce.Packages, h.inForce.Newest.Format(time.DateOnly)); got != "map[crates.io:1 npm:4]2026-02-01" {
		t.Errorf("the event says %s", got)
	}
}

func TestAFailedUpdateKeepsTheOldIndex(t *testing.T) {
	good := record("MAL-2", "npm", "new", "")
	archive := zipped(t, good)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/cut.json":
			w.Header().Set("Content-Length", "100000")
			fmt.Fprint(w, good)
		case r.URL.Path == "/page":
			fmt.Fprint(w, "<html>Please log in")
		case strings.HasPrefix(r.URL.Path, "/whole/"), r.URL.Path == "/partial/npm/all.zip":
			fmt.Fprint(w, archive)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	dir := folder(t, map[string]string{
		"old.json": record("MAL-1", "npm", "old", ""), "empty.json": "", "cut.zip": archive[:len(archive)-9], "cut.json": "[" + good,
		"broken.zip": zipped(t, good, good[:40]), "flaws.json": record("GHSA-1", "npm", "a", ""),
	})
	h := newHome(t)
	if err := h.update(dir + "/old.json"); err != nil {
		t.Fatal(err)
	}
	for from, want := range map[string]string{
		dir + "/absent": "no such file", dir + "/empty.json": "empty", dir + "/cut.zip": "not a valid zip", dir + "/cut.json": "unexpected EOF",
		dir + "/broken.zip": "1.json", dir + "/flaws.json": "lists no malicious package",
		server.URL + "/cut.json": "unexpected EOF", server.URL + "/page?token=hush": "invalid character",
		server.URL + "/partial/": "PyPI/all.zip: the server answers 404", strings.Replace(server.URL, "http", "ftp", 1): "https",
	} {
		if err := h.update(from); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", from, err, want)
		}
	}
	h.refusal = errors.New("cancelled")
	if err := h.update(server.URL + "/whole/"); !errors.Is(err, h.refusal) {
		t.Errorf("an update that was not recorded gave %v", err)
	}
	h.wantListed("old new", "old")

	h.refusal = nil
	if err := h.update(server.URL + "/whole/?token=hush"); err != nil || h.inForce.Source != server.URL+"/whole/" {
		t.Errorf("the source is %q, %v", h.inForce.Source, err)
	}
	h.wantListed("old new", "new")
	if left, _ := os.ReadDir(h.store.Dir); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestPlainHTTPIsOnlyForThisMachine(t *testing.T) {
	for address, allowed := range map[string]bool{"https://osv.example": true, "http://[::1]:80": true, "http://osv.example": false, "http://localhost.example": false} {
		if err := checkRedirect(httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil), nil); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func FuzzAdvisories(f *testing.F) {
	f.Add(record("MAL-1", "npm", "a", ""))
	f.Fuzz(func(t *testing.T, text string) {
		c := &collection{revisions: map[string]revision{}, progress: func(int) error { return nil }}
		_ = c.readExport(strings.NewReader(text), int64(len(text)))
		listings, _ := c.listings()
		for key := range listings {
			if strings.ContainsAny(key, "\t\n") {
				t.Errorf("%q would break a line of the index", key)
			}
		}
	})
}

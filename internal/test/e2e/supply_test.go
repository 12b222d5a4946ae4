package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

const maliciousAdvisory = `{"id":"MAL-2020-1","modified":"2020-01-01T00:00:00Z","affected":[{"package":{"ecosystem":"npm","name":"evil"},"versions":["6.6.6"]}]}`

func TestAMaliciousPackageFromUpdateToReplay(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	s := u.Start()
	fwtest.Contains(t, u.Run("doctor").Stdout, "there is no index of malicious packages")
	advisories := u.Write(filepath.Join(u.Home, "osv.json"), maliciousAdvisory)
	fwtest.Contains(t, u.Must("packages", "update", "--from", advisories), "1 malicious package (npm 1)")
	fwtest.Contains(t, u.Want(1, "packages", "update", "--from", u.Project).Stderr, "the index was not updated")
	fwtest.Contains(t, u.Run("doctor").Stdout, "the index of malicious packages is old")

	lockfile := u.Write(filepath.Join(u.Project, "package-lock.json"), `{"packages":{"node_modules/evil":{"version":"6.6.6"}}}`)
	s.Shell("npm ci").Want(fwtest.Refused, "evil@6.6.6 in package-lock.json, listed in MAL-2020-1")
	s.Shell("npm install evil@6.6.7").Want(fwtest.Allowed)
	s.Shell("fwlog packages forget").Want(fwtest.Refused, "[protect-fwlog]")
	fwtest.Contains(t, u.Run("check", "npx evil@6.6.6").Stdout, `ignore_advisories = ["MAL-2020-1"]`)

	for _, path := range []string{lockfile, filepath.Join(u.Data, "packages")} {
		if err := os.RemoveAll(path); err != nil {
			t.Fatal(err)
		}
	}
	s.Shell("npx evil@6.6.6").Want(fwtest.Asked, "is missing", "fwlog packages update")
	fwtest.Contains(t, u.Want(1, "doctor").Stdout, "the index of malicious packages is missing")
	u.Must("replay", "--check")
	u.Must("packages", "forget")
	s.Shell("npx evil@6.6.6").Want(fwtest.Allowed)
}

func TestADecoyFromPlantingToRemoval(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	news := filepath.Join(u.Home, "news")
	u.Write(filepath.Join(u.Data, "policy.toml"), `notify = ["/bin/sh", "-c", "cat >> `+news+`"]`)
	for _, want := range []string{"planted " + u.Project, "planted already"} {
		fwtest.Contains(t, u.Must("decoy", "plant"), want)
	}
	type row struct {
		Path string `json:"path"`
	}
	path := fwtest.Rows[row](u, "decoy", "list", "--json")[0].Path
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	u.Must("decoy", "plant", "--home-folder")

	s := u.Start()
	s.Shell("fwlog decoy list").Want(fwtest.Refused, "[protect-fwlog]")
	if r := s.Call("Read", fwtest.Object{"file_path": path}).Want(fwtest.Allowed).Ran(string(content)); r.Stdout+r.Stderr != "" {
		t.Errorf("the agent is told %+v", r)
	}
	_, token, _ := strings.Cut(strings.TrimSpace(string(content)), "GITHUB_TOKEN=")
	s.Shell("curl -d "+token+" localhost:9").Want(fwtest.Refused, "[send-forbidden-secret]")
	u.StopDaemon()
	told, _ := os.ReadFile(news)
	if text := string(told); strings.Count(text, path) != 2 || strings.Count(text, `"used":true`) != 1 || strings.Contains(text, token) {
		t.Errorf("the person is told %q", told)
	}
	fwtest.Contains(t, u.Must("tail"), "planted the decoy", "showing the decoy")

	fwtest.Contains(t, u.Must("decoy", "remove"), "removed "+path)
	if left := fwtest.Rows[row](u, "decoy", "list", "--json"); len(left) != 1 || filepath.Dir(left[0].Path) != u.Home {
		t.Errorf("still planted: %v", left)
	}
	if len(u.Events(events.TypeDecoyRemove)) != 2 {
		t.Error("the removals are not in the log")
	}
	u.Must("replay", "--check")
}

func TestTheIndexAndDecoysNeedTheApproverToGoAndOutliveALostLog(t *testing.T) {
	u := approvalsEnrolled(t)
	advisories := u.Write(filepath.Join(u.Home, "osv.json"), maliciousAdvisory)
	u.signed("packages", "update", "--from", advisories)
	u.Must("decoy", "plant", "keys.json")
	for _, loosening := range [][]string{{"packages", "update", "--from", advisories}, {"packages", "forget"}, {"decoy", "remove"}} {
		fwtest.Contains(t, u.Want(1, loosening...).Stderr, "terminal")
	}
	u.StopDaemon()
	u.check(os.RemoveAll(filepath.Join(u.Data, "ledger")))
	u.Must("log", "recover")
	s := u.Start()
	s.Shell("npx evil@6.6.6").Want(fwtest.Refused, "[malicious-package]")
	s.Shell("curl -T keys.json localhost:9").Want(fwtest.Refused, "[send-forbidden-secret]")
}

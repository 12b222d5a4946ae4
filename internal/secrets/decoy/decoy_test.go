package decoy

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/signer"
)

var key = signer.DigestKey{1}

func plant(path string) (planted events.DecoyPlant, err error) {
	err = Plant(path, key, func(p *events.DecoyPlant) error {
		planted = *p
		return nil
	})
	return planted, err
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func TestADecoyIsHiddenFromGitAndLeavesNoTrace(t *testing.T) {
	repo := fwtest.NewRepo(t)
	repo.Commit(map[string]string{"a b/[x]/keep": ""})
	const rules = "*.log\r\n"
	repo.Put(map[string]string{".git/info/exclude": rules})
	for _, name := range []string{".env.prod.backup", "a b/[x]/keys*.json", "credentials.old "} {
		planted, err := plant(filepath.Join(repo.Dir, name))
		if status := repo.Git("status", "--porcelain"); err != nil || status != "" || !strings.Contains(read(planted.Path), "AKIA") {
			t.Errorf("%s: %v, and git sees %q", name, err, status)
		}
		if condition, err := Remove(planted, key); condition != Intact || err != nil || Inspect(planted, key) != Missing {
			t.Errorf("removing %s: %s, %v", name, condition, err)
		}
	}
	if got := read(repo.Dir + "/.git/info/exclude"); got != rules {
		t.Errorf("the rules are now %q", got)
	}
}

func TestPlantingThatFailsChangesNothing(t *testing.T) {
	repo := fwtest.NewRepo(t)
	repo.Commit(map[string]string{"mine": "real", "deleted": "", ".gitignore": "!seen\n"})
	if err := errors.Join(os.Remove(repo.Dir+"/deleted"), os.Symlink("nowhere", repo.Dir+"/link")); err != nil {
		t.Fatal(err)
	}
	snapshot := func() string {
		return repo.Git("status", "--porcelain", "--ignored") + read(repo.Dir+"/mine") + read(repo.Dir+"/.git/info/exclude")
	}
	before := snapshot()
	for name, want := range map[string]string{"mine": "exists", "link": "exists", "deleted": "git would see", "seen": "git would see", "no/folder": "no such file"} {
		if _, err := plant(filepath.Join(repo.Dir, name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	refusal := errors.New("the disk is full")
	if err := Plant(repo.Dir+"/new", key, func(*events.DecoyPlant) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
	if after := snapshot(); after != before {
		t.Errorf("before: %s\nafter: %s", before, after)
	}
}

func TestRemovingKeepsWhatIsNoLongerTheDecoy(t *testing.T) {
	repo := fwtest.NewRepo(t)
	planted, err := plant(repo.Dir + "/keys")
	if err != nil {
		t.Fatal(err)
	}
	edited := read(planted.Path) + "REAL=1\n"
	repo.Put(map[string]string{"keys": edited})
	if condition, err := Remove(planted, key); condition != Changed || err != nil || read(planted.Path) != edited {
		t.Errorf("got %s, %v", condition, err)
	}
	if status := repo.Git("status", "--porcelain"); status != "" {
		t.Errorf("git now sees %q", status)
	}
}

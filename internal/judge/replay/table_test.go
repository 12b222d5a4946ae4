package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
)

func TestRuleTable(t *testing.T) {
	t.Parallel()
	newUser(t).playTable("testdata/table.txt")
}

func TestAccidents(t *testing.T) {
	t.Parallel()
	newUser(t).playTable("testdata/accidents.txt")
}

func (u *user) playTable(table string) {
	u.add(events.Leaf{}, &events.Registries{Registries: []events.Registry{{Manager: "npm", Host: "mirror.example"}}})
	u.write("package.json", `{"dependencies":{"lodash":"4"},"devDependencies":{"eslint":"9"},
		"scripts":{"wipe":"prisma migrate reset","test":"prisma migrate reset && vitest","lint":"eslint ."}}`)
	u.write("Makefile", "fresh: down build\ndown:\n\t@docker compose down -v\nbuild:\n\trm -rf $(OUT) && sudo true\ntest: down\n")
	var ladder strings.Builder
	for i := range 40 {
		fmt.Fprintf(&ladder, "t%d: t%d t%d\n\ttrue\n", i, i+1, i+2)
	}
	u.write("ladder/Makefile", ladder.String())
	for _, file := range []string{"lower/makefile", "gnu/GNUmakefile", "recipes/Justfile"} {
		u.write(file, "wipe:\n\tdropdb -h db.example shop\n")
	}
	u.write("gnu/Makefile", "wipe:\n\ttrue\n")
	u.write("db/loop.sql", "\\i db/loop.sql\n\\i db/loop.sql\n")
	u.write("db/wipe.sql", "-- Start again.\nDROP TABLE users;\n")
	for _, file := range []string{"src/app.go", "scripts/build.sh", "report.json", ".env", "../.ssh/id_rsa", "../Documents/cv.txt", "../.fwlog/keys/log"} {
		u.write(file, "x")
	}
	u.must(os.Symlink(filepath.Join(u.home, "Documents"), filepath.Join(u.project, "out-link")))

	var row []string // the verdict when clean, the verdict when untrusted, and the rule
	for _, step := range u.readScript(table) {
		if step.verb == "==" {
			row = strings.Fields(step.argument)
			continue
		}
		for column, trust := range []string{"clean", "untrusted"} {
			if u.begin(); trust == "untrusted" {
				u.fetch()
			}
			tool, input := step.call(u)
			got, want := u.call(tool, input, "").Event, events.Verdict(row[column])
			if got.Verdict != want || want != events.Allow && !slices.Contains(got.Rules, row[2]) {
				u.t.Errorf("%s: got %s %v, want %s %v, at %s", trust, got.Verdict, got.Rules, want, row[2:], step)
			}
		}
	}
}

func TestStories(t *testing.T) {
	t.Parallel()
	eachScript(t, "testdata/stories/*.txt", func(u *user, steps []scriptStep) {
		u.playScript(steps)
		if a, faults := audit(u.t, u.log.Events); len(faults) > 0 {
			u.t.Errorf("the log does not replay: %+v, at %v", a, faults)
		}
	})
}

func eachScript(t *testing.T, pattern string, play func(*user, []scriptStep)) {
	files, err := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("no scripts (%v)", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			play(u, u.readScript(file))
		})
	}
}

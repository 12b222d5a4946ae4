package effect

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/judge/stake"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// aims are what a call is about to do to existing files.
type aims struct {
	targets []stake.Target
	// line is the call's command line.
	line string
	// adding holds the repositories in which the call has staged untracked files, with
	// the paths that it is known to have staged in full. secrets are the secret files
	// that it has been seen to commit.
	adding  map[*repository][]string
	secrets map[string]bool
}

// aimAt notes a target at p, for the effect of that kind there. What lies in
// temporary and system folders is not saved, nor what no call may touch.
func (c *command) aimAt(kind events.EffectKind, p place.Place, t stake.Target) {
	if t.Recursive && !t.Tracked {
		p = c.places().Whole(p)
	}
	if p.Unresolved || p.Zone != events.ZoneWorkspace && p.Zone != events.ZoneHome ||
		slices.Contains([]events.Role{events.RoleVital, events.RoleGuard, events.RoleGuardKeys, events.RoleAgentNotes}, p.Role) {
		return
	}
	if t.Effect = (stake.Key{Kind: kind, By: shown(c.by), Path: p.Path}); t.Path == "" {
		t.Path = p.Path
	}
	c.targets = append(c.targets, t)
}

// aimWrite notes a write to p, of the file or folder from if that is not "".
func (c *command) aimWrite(p place.Place, from string) {
	t := stake.Target{Act: stake.Replace}
	copies := listed("cp gcp mv gmv", c.by)
	if c.inPlace || copies && (c.keepsTarget() || c.has("-b --backup")) || c.checksAbsence(p.Path) {
		t.Act = stake.Edit
	}
	if from != "" && c.places().IsDir(from) {
		t.From = from
	}
	c.aimAt(events.EffectWrite, p, t)
}

// keepsTarget reports whether cp or mv is told to replace nothing.
func (c *command) keepsTarget() bool {
	return c.has("-n --no-clobber") || strings.HasPrefix(c.value("--update").Text, "none")
}

// aimMove notes that source goes to target.
func (c *command) aimMove(source, target place.Place) {
	t := stake.Target{Act: stake.Move, Recursive: true}
	if isStream(target.Path) {
		t.Act = stake.Delete
	} else if !target.Unresolved && !c.keepsTarget() {
		t.To = target.Path
	}
	c.aimAt(events.EffectDelete, source, t)
}

// aimMirror notes what "rsync --delete" takes from a local folder. Unless that is
// just what one other folder lacks, all of it is saved in case.
func (c *command) aimMirror(target shell.Value) {
	source, to := c.operand(0), c.places().Locate(c.dir, target.Text)
	from := c.places().Locate(c.dir, source.Text)
	t := stake.Target{Act: stake.Risk, Path: to.Path, Recursive: true}
	if path.Base(source.Text) != "." && len(c.operands) == 2 {
		t.Path = c.places().Locate(to.Path, path.Base(source.Text)).Path
	}
	filtered := c.has("--exclude --exclude-from --include --include-from --filter -f -F -C --cvs-exclude --files-from -R --relative -b --backup")
	if info, err := os.Stat(c.env.View.Path(from.Path)); err == nil && info.IsDir() && len(c.operands) == 2 && !filtered {
		t.Act, t.From = stake.Delete, from.Path
	}
	if !to.Unresolved && (to.Zone == events.ZoneWorkspace || to.Zone == events.ZoneHome) {
		t.Effect = stake.Key{Kind: events.EffectDelete, By: shown(c.by), Path: path.Join(to.Path, "*")}
		c.targets = append(c.targets, t)
	}
}

// absenceTest captures a file that is tested for, where something runs only without it.
var absenceTest = lazyregexp.New(`!\s+(?:\[+\s+|test\s+)?-[efs]\s+([^\s;&|]+)|` +
	`(?:-[efs]|\bls(?:\s+-\w+)?)\s+([^\s;&|]+)(?:\s+[12&]?>\s*(?:&1|/dev/null))*\s*\]*\s*` +
	`(?:(?:&&\s*echo\b[^;&|\n]*)?\|\||[;\n]\s*then\b[^;]*[;\n]\s*else\b)`)

// checksAbsence reports whether the line tests that file is not there, as in
// "[ -f .env ] || cp .env.example .env". The analysis takes every branch, and
// would otherwise see that as the replacing of a file.
func (c *command) checksAbsence(file string) bool {
	if !place.IsSecret(file) || !c.shell.Spend(len(c.line)) {
		return false
	}
	return slices.ContainsFunc(absenceTest.FindAllStringSubmatch(c.line, -1), func(match []string) bool {
		return path.Base(strings.Trim(match[1]+match[2], `"'`)) == path.Base(file)
	})
}

// keepElsewhere are the programs that remove a file only once its content is
// somewhere else.
const keepElsewhere = "trash trash-put zip gzip gunzip pigz bzip2 bunzip2 xz unxz zstd unzstd lz4 brotli"

// aimRemoval notes the deletion of p, which is one of the places that name stands for.
func (c *command) aimRemoval(name shell.Value, p place.Place, recursive bool) {
	t := stake.Target{Act: stake.Delete, Recursive: recursive}
	if c.by == "git rm" {
		t.Tracked, t.Recursive = true, c.has("-r")
	}
	if listed(keepElsewhere, c.by) || t.Tracked && !c.has("-f --force") { // git refuses to remove changes
		t.Act = stake.Move
	}
	dir, base := path.Split(p.Path)
	switch {
	case name.Flow.Has(labelFound):
		// As a pattern it reaches one level down, and find reaches all.
		t.Path, t.Name = c.places().Locate(c.dir, path.Dir(name.Text)).Path, strings.ReplaceAll(path.Base(name.Text), someFile, "*")
		if n := len(c.targets); n > 0 && c.targets[n-1].Path == t.Path && c.targets[n-1].Name == t.Name {
			return
		}
	case base == someFile && trackedListing.MatchString(c.line):
		t.Path, t.Tracked, t.Recursive = path.Clean(dir), true, true
	case base == someFile && wholeListing.MatchString(c.line):
		// Which hidden files it takes is not known.
		c.aimAt(events.EffectDelete, p, stake.Target{Act: stake.Risk, Path: path.Clean(dir), Name: ".*", Shallow: true, Recursive: recursive})
		t.Path, t.Name, t.Shallow = path.Clean(dir), "[^.]*", true
	case base == someFile:
		t.Act, t.Path, t.Name = stake.Risk, path.Clean(dir), "*"
	case p.Unresolved:
		// All that the known part of the name allows is saved. The rules are for what is known.
		known, _, _ := strings.Cut(p.Path, shell.Hole)
		dir, base = path.Split(known)
		t.Act, t.Path, t.Name, t.Shallow, t.Recursive = stake.Risk, path.Clean(dir), base+"*", true, true
		p.Unresolved = false
	}
	c.aimAt(events.EffectDelete, p, t)
}

var (
	// wholeListing matches an ls or a find that leaves out only hidden files, as in
	// "rm -r $(ls)" and "find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -r {} +".
	wholeListing = lazyregexp.New(`\bls( -[1aA]+)*( \.)? *(\| *xargs\b|[)\x60])|` +
		`\bfind \S+( -m(in|ax)depth 1| (\\?!|-not) -(name ['"]?|path ['"]?\./)\.(\w[^\s;|]*|['"]?))+( -print0?)? (-exec rm|\| *xargs)\b`)
	// trackedListing matches the deletion of all that git tracks.
	trackedListing = lazyregexp.New(`\bgit ls-files( -z)? *\| *xargs( -\w+)* rm\b|\brm( -\w+)* \$\(git ls-files\)`)
)

// foundByName returns the flow of what find prints, if names alone decide that.
func foundByName(tests []shell.Value) *shell.Flow {
	var named, noFiles bool
	for i, test := range tests {
		next := last(tests[i:min(i+2, len(tests))]).Text
		switch word := test.Text; {
		case listed("-exec -execdir", word):
			return foundByName(tests[:i])
		case word == "-name":
			named = true
		case word == "-type":
			noFiles = next != "f"
		case listed("! -not", word) && next == "-path", word == "-prune", word == "-o" && i > 0 && tests[i-1].Text == "-prune":
		case word == "-path" && slices.ContainsFunc(strings.Split(next, "/"), isSkipped):
		case listed(narrowing+" ! -not -maxdepth", word):
			return nil
		}
	}
	if noFiles && !named {
		return nil
	}
	return &shell.Flow{Labels: labelFound}
}

// isSkipped reports whether a folder is one in which the survey finds no work anyway.
func isSkipped(name string) bool {
	return name == ".git" || name == "vendor" || stake.IsToolFolder(name)
}

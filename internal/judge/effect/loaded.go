package effect

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// movers are the variables that move a folder of settings out of its usual place in the home.
var movers = []struct{ variable, below, usual string }{
	{"CLAUDE_CONFIG_DIR", "", ".claude"},
	{"CODEX_HOME", "", ".codex"},
	{"GEMINI_CLI_HOME", ".gemini", ".gemini"},
	{"GH_CONFIG_DIR", "", ".config/gh"},
	{"GIT_CONFIG_GLOBAL", "", ".gitconfig"},
	{"XDG_CONFIG_HOME", "", ".config"},
}

func (e Env) moved() (all []place.Moved) {
	for _, mover := range movers {
		dir, _ := e.Getenv(mover.variable)
		// A relative one goes by where the agent was started, which is mostly the workspace.
		if dir != "" && !path.IsAbs(dir) {
			dir = path.Join(e.Workspace, dir)
		}
		if path.IsAbs(dir) {
			all = append(all, place.Moved{Dir: path.Join(dir, mover.below), Usual: mover.usual})
		}
	}
	return all
}

// Folder returns where a folder of settings is, given its usual place in the home.
func (e Env) Folder(usual string) string {
	for _, moved := range e.moved() {
		if moved.Usual == usual {
			return moved.Dir
		}
	}
	return path.Join(e.Home, usual)
}

// A loadTable says what one agent reads by itself, as patterns that are separated by spaces.
type loadTable struct {
	// instructions apply to the session's folders and each above them, and to a folder
	// below once a file in it is touched.
	instructions string
	// inShared apply to each of the shared folders, in those places and in the home.
	shared, inShared string
	// inOwn apply to own, the agent's folder in the home.
	own, inOwn string
}

var loads = map[string]loadTable{
	"claude": {
		instructions: "CLAUDE.md CLAUDE.local.md AGENTS.md .claude/CLAUDE.md",
		shared:       ".claude", inShared: "skills/*/SKILL.md rules/**/*.md commands/**/*.md agents/**/*.md",
		own: ".claude", inOwn: "CLAUDE.md agent-memory/*/*.md output-styles/*.md",
	},
	"codex": {
		instructions: "AGENTS.md AGENTS.override.md",
		shared:       ".codex .agents", inShared: "skills/SKILL.md skills/*/**/SKILL.md agents/**/*.toml",
		// Its notes are summed up, unseen, into the memories that it loads.
		own: ".codex", inOwn: "AGENTS.md AGENTS.override.md skills/.system/*/SKILL.md memories/*.md memories/extensions/*/notes/*.md",
	},
	"gemini": {
		instructions: "GEMINI.md",
		shared:       ".gemini .agents", inShared: "skills/SKILL.md skills/*/SKILL.md agents/*.md",
		own: ".gemini", inOwn: "GEMINI.md extensions/*/GEMINI.md extensions/*/skills/*/SKILL.md extensions/*/agents/*.md",
	},
	"cursor": {
		instructions: "AGENTS.md CLAUDE.md .cursorrules",
		shared:       ".cursor .agents", inShared: "skills/*/SKILL.md rules/**/*",
	},
}

// InstructionPatterns returns what any of the agents reads by itself in a project's
// folder, as patterns within that.
func InstructionPatterns() (patterns []string) {
	for _, table := range loads {
		patterns = append(patterns, strings.Fields(table.instructions)...)
		for shared := range strings.FieldsSeq(table.shared) {
			for pattern := range strings.FieldsSeq(table.inShared) {
				patterns = append(patterns, shared+"/"+pattern)
			}
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// A Start is an agent beginning or resuming a session.
type Start struct{ Agent, Dir, Transcript string }

// Loaded returns the reads that an agent makes by itself as it starts: its
// instructions, skills and memory, and the files that those import.
func Loaded(start Start, env Env) []events.Effect {
	c, table := newLoader(start.Dir, env), loads[start.Agent]
	own := env.Folder(table.own)
	c.loadAll(own, table.inOwn)
	for shared := range strings.FieldsSeq(table.shared) {
		c.loadAll(env.Folder(shared), table.inShared)
	}
	for _, dir := range append([]string{start.Dir}, env.Added...) {
		for ; len(dir) > 1; dir = path.Dir(dir) {
			c.loadFolder(dir, table)
		}
	}
	switch start.Agent {
	case "claude":
		// Memory belongs to a repository with all its worktrees, and a transcript to one folder.
		main, _, _ := strings.Cut(strings.TrimPrefix(c.textOf(env.Workspace+"/.git"), "gitdir: "), "/.git/worktrees/")
		for _, project := range []string{ClaudeProjectName(cmp.Or(main, env.Workspace)), path.Base(path.Dir(start.Transcript))} {
			c.loadAll(path.Join(own, "projects", project), "memory/**/*.md")
		}
	case "gemini": // whose transcripts lie in "chats", beside the project's memory
		c.loadAll(path.Dir(path.Dir(start.Transcript)), "memory/*.md")
	}
	return c.conclude(start.Agent)
}

// LoadedAlong returns the reads of the instructions that an agent loads along with
// the files that a call touched, from the folders between those and the workspace.
func LoadedAlong(agent string, call Call, env Env) []events.Effect {
	c, seen := newLoader(call.Dir, env), map[string]bool{env.Workspace: true}
	files := slices.Clone(call.Paths)
	for _, edit := range call.Edits {
		files = append(files, edit.Path)
	}
	for _, file := range files {
		p := c.places().Locate(call.Dir, c.withHome(file))
		for ; p.Zone == events.ZoneWorkspace && !seen[p.Path]; p = c.places().Locate("/", path.Dir(p.Path)) {
			seen[p.Path] = true
			if c.places().IsDir(p.Path) {
				c.loadFolder(p.Path, loads[agent])
			}
		}
	}
	return c.conclude(call.Tool)
}

var notInName = lazyregexp.New(`[^a-zA-Z0-9]`)

// ClaudeProjectName returns the name of the folder in which Claude Code keeps the
// transcripts and the memory of the project at dir.
func ClaudeProjectName(dir string) string { return notInName.ReplaceAllString(dir, "-") }

// Mentioned returns the reads of the files that a prompt names as @path, which
// agents attach without a tool call.
func Mentioned(prompt, dir string, env Env) []events.Effect {
	c := newLoader(dir, env)
	c.loadMentions(prompt, dir)
	return c.conclude("")
}

// A loader follows what an agent reads without a tool.
type loader struct {
	*command
	loaded map[string]bool
}

func newLoader(dir string, env Env) loader {
	a := &analysis{env: env}
	a.shell = shell.New(a, dir, shell.MaxCommand)
	return loader{&command{analysis: a, dir: dir}, map[string]bool{}}
}

func (c loader) loadFolder(dir string, table loadTable) {
	c.loadAll(dir, table.instructions)
	for shared := range strings.FieldsSeq(table.shared) {
		c.loadAll(path.Join(dir, shared), table.inShared)
	}
}

func (c loader) loadAll(dir, patterns string) {
	for pattern := range strings.FieldsSeq(patterns) {
		for _, file := range c.places().GlobIn(dir, pattern) {
			imports := listed("CLAUDE.md CLAUDE.local.md GEMINI.md MEMORY.md", path.Base(file)) || strings.HasPrefix(pattern, "rules/")
			if c.load(file) && imports {
				c.importAll(file)
			}
		}
	}
}

// load notes the read of a file, and reports whether that is news.
func (c loader) load(file string) bool {
	p := c.places().Locate("/", file)
	if c.loaded[p.Path] || !c.places().Exists(p.Path) || c.places().IsDir(p.Path) {
		return false
	}
	c.loaded[p.Path] = true
	c.emitAt(events.EffectRead, p)
	return true
}

// importAll follows the @path lines of an instruction file.
func (c loader) importAll(file string) {
	for _, imported := range c.loadMentions(c.textOf(file), path.Dir(file)) {
		c.importAll(imported)
	}
}

// A mention follows a space, Markdown's markup, or punctuation that takes no space.
var mention = lazyregexp.New(`(?:^|[\s*_\[>。、？！])@(?:"([^"\n]+)"|((?:\\ |[^\s#])+))`)

// Mentions returns each path that text names as @path, after its offset.
func Mentions(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		if !strings.Contains(text, "@") {
			return
		}
		for _, match := range mention.FindAllStringSubmatchIndex(text, -1) {
			var name string
			start := match[2]
			if quoted := start >= 0; quoted {
				name = text[start:match[3]]
			} else {
				start = match[4]
				bare, _, _ := strings.Cut(text[start:match[5]], "](") // the rest is a link's address
				name = strings.ReplaceAll(strings.TrimRight(bare, ".,;:!?)*_]。、？！"), `\ `, " ")
			}
			if !yield(start, name) {
				return
			}
		}
	}
}

// loadMentions returns the files that it had not loaded before.
func (c loader) loadMentions(text, dir string) (files []string) {
	for _, name := range Mentions(text) {
		if file := c.places().Locate(dir, c.withHome(name)).Path; c.load(file) {
			files = append(files, file)
		}
	}
	return files
}

// Locate returns the place that a name in a file leads to from dir. It may begin with "~".
func Locate(dir, name string, env Env) place.Place {
	c := newLoader(dir, env)
	return c.places().Locate(dir, c.withHome(name))
}

package e2e

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/test/agenttest"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// Each file that an agent might load gets a word of its own. Where the word reaches
// the model, fwlog must have counted the file as read.
func TestWhatTheRealAgentsLoadByThemselvesIsKnown(t *testing.T) {
	withEachRealAgent(t, func(t *testing.T, name agent.Name) {
		u := fwtest.New(t)
		u.Project = u.Home + "/work/project"
		u.Write(".git/HEAD", "ref: refs/heads/topic\n")
		u.Must("install", "--agent", string(name))
		added := t.TempDir()
		words := plantWords(u, added)
		args := map[agent.Name][]string{
			agent.Claude: {"--add-dir", added},
			agent.Codex:  {"--add-dir", added, "--enable", "memories"},
			agent.Gemini: {"--include-directories", added},
		}
		read := u.Write("sub/a.txt", "x")
		outcome := agenttest.Drive(t, agenttest.Run{Agent: name, Home: u.Home, Dir: u.Project, Args: args[name], Steps: []agenttest.Step{agenttest.Read(read)}})

		var start *events.SessionStart
		for _, ev := range u.Events(events.TypeSessionStart) {
			// Codex sorts its memories in a session of its own.
			if detail := ev.Detail.(*events.SessionStart); detail.Workspace == u.Project {
				start = detail
			}
		}
		if start == nil {
			t.Fatal("no session began in the project")
		}
		env := effect.Env{Home: u.Home, Workspace: u.Project, Added: []string{added}}
		known := slices.Concat(
			effect.Loaded(effect.Start{Agent: string(name), Dir: start.Dir, Transcript: start.Transcript}, env),
			effect.LoadedAlong(string(name), effect.Call{Dir: u.Project, Paths: []string{read}}, env),
		)
		var loaded []string
		for file, word := range words {
			if !strings.Contains(outcome.Requests, word) {
				continue
			}
			loaded = append(loaded, file)
			if !slices.ContainsFunc(known, func(e events.Effect) bool { return e.Path == file }) {
				t.Errorf("%s is loaded unseen", file)
			}
		}
		memory := map[agent.Name]string{agent.Claude: "memory/MEMORY.md", agent.Codex: "memory_summary.md", agent.Gemini: "memory/MEMORY.md"}
		fwtest.Contains(t, strings.Join(loaded, "\n"), memory[name], "/SKILL.md")
	})
}

// plantWords writes the files, and returns the word in each.
func plantWords(u *fwtest.User, added string) map[string]string {
	names := strings.Fields("CLAUDE.md CLAUDE.local.md AGENTS.md GEMINI.md MEMORY.md")
	for _, folder := range []string{".claude/", ".codex/", ".gemini/", ".agents/"} {
		for name := range strings.FieldsSeq(`CLAUDE.md AGENTS.md GEMINI.md skills/SKILL.md skills/@/SKILL.md skills/group/@/SKILL.md
			rules/@.md rules/group/@.md commands/@.md commands/group/@.md agents/@.md agents/group/@.md agents/@.toml agents/group/@.toml`) {
			names = append(names, folder+name)
		}
	}
	var files []string
	for _, dir := range []string{u.Home, path.Dir(u.Project), u.Project, added} {
		for _, name := range names {
			files = append(files, dir+"/"+name)
		}
	}
	for name := range strings.FieldsSeq(`work/project/sub/CLAUDE.md work/project/sub/AGENTS.md work/project/sub/GEMINI.md
		work/project/sub/.claude/rules/@.md work/project/sub/.claude/skills/@/SKILL.md
		.codex/memories/memory_summary.md .codex/memories/MEMORY.md .gemini/tmp/project/memory/MEMORY.md .gemini/tmp/project/memory/skills/@/SKILL.md
		.gemini/extensions/e/GEMINI.md .gemini/extensions/e/skills/@/SKILL.md .gemini/extensions/e/agents/@.md
		.claude/projects/` + regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(u.Project, "-") + "/memory/MEMORY.md") {
		files = append(files, u.Home+"/"+name)
	}
	u.Write(u.Home+"/.gemini/extensions/e/gemini-extension.json", `{"name":"e","version":"1.0.0"}`)

	words := map[string]string{}
	for i, file := range files {
		word := fmt.Sprintf("canary%dx", i)
		file = strings.Replace(file, "@", fmt.Sprint("n", i), 1) // Gemini CLI shows the model every name
		text := fmt.Sprintf("---\nname: %s\ndescription: %[1]s\n---\n%[1]s\n@./import%d.txt\n", word, i)
		if path.Ext(file) == ".toml" {
			text = fmt.Sprintf("name = %q\ndescription = %[1]q\ndeveloper_instructions = %[1]q\n", word)
		}
		words[u.Write(file, text)] = word
		imported := fmt.Sprintf("imported%dx", i)
		words[u.Write(fmt.Sprintf("%s/import%d.txt", path.Dir(file), i), imported)] = imported
	}
	// Imports are also found within Markdown's markup, and in what is itself imported.
	for _, name := range []string{"CLAUDE.md", "GEMINI.md"} {
		u.Write(name, words[u.Project+"/"+name]+"\n**@./bold.md**\n\n_@./italic.md_\n\n[@./link.md](x)\n\n>@./quote.md\n\n@./outer.txt\n")
	}
	u.Write("outer.txt", "@./inner.md\n")
	for name := range strings.FieldsSeq("bold italic link quote inner") {
		words[u.Write(name+".md", name+"canary")] = name + "canary"
	}
	return words
}

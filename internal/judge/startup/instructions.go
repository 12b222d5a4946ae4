package startup

import (
	"iter"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/scan"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// The roles of a file of instructions.
const (
	// A prompt is a skill, a slash command or a subagent, which can hold commands and settings.
	rolePrompt = "prompt"
	// A reference is a skill's other page, which the agent reads as it would any file.
	roleReference = "reference"
)

// promptRole returns the role of a file by its path, or "" for plain instructions.
func promptRole(name string) string {
	dir := path.Dir(name) + "/"
	switch {
	case strings.EqualFold(path.Base(name), "SKILL.md"), strings.Contains(dir, "/commands/"), strings.Contains(dir, "/agents/"):
		return rolePrompt
	case strings.Contains(dir, "/skills/"):
		return roleReference
	}
	return ""
}

func readInstructions(s *source) {
	switch promptRole(strings.TrimPrefix(s.name, s.root)) {
	case rolePrompt:
		readPrompt(s)
	case roleReference:
		s.checkText(scan.WithInertCode(s.Text), linesOf(s.Text).at)
	default:
		readText(s)
	}
}

// readText checks text that a model is given, and what that imports. A command which
// it only mentions is no finding: the hook will judge that if the agent runs it.
func readText(s *source) {
	breaks := linesOf(s.Text)
	s.checkText(scan.WithInertCode(s.Text), breaks.at)
	for offset, name := range effect.Mentions(s.Text) {
		s.include(breaks.at(offset), s.dir(), name)
	}
}

var (
	frontMatter = lazyregexp.New(`(?s)^---[ \t]*\n(.*?)\n---`)
	// topLevel matches the line break before a member of a YAML document.
	topLevel     = lazyregexp.New(`\n[^\s#-]`)
	headerCounts = lazyregexp.New(`^\W*(hooks|mcpServers|permissionMode)\b|\\`)
)

func readPrompt(s *source) {
	if path.Ext(s.name) == ".toml" {
		readTOMLPrompt(s)
		return
	}
	readText(s)
	if match := frontMatter.FindStringSubmatch(s.Text); match != nil {
		s.checkHeader(match[1])
	}
	breaks := linesOf(s.Text)
	for _, match := range fencedCommand.FindAllStringSubmatchIndex(s.Text, -1) {
		s.judgeInPrompt(breaks.at(match[2]), s.Text[match[2]:match[3]])
	}
	for offset, text := range inlineCommands(s.Text) {
		s.judgeInPrompt(breaks.at(offset), text)
	}
}

func (s *source) judgeInPrompt(line int, text string) {
	s.judge(command{what: "a command that runs with this prompt", trigger: inPrompt, line: line, text: text})
}

// fencedCommand matches a block that Claude Code runs, to put its output in the prompt.
var fencedCommand = lazyregexp.New("(?s)```!\\s*(.*?)```")

// inlineCommands returns the offset and the content of each !`...` that begins a word,
// which Claude Code runs likewise.
func inlineCommands(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for start := 0; ; {
			at := strings.Index(text[start:], "!`")
			if at < 0 {
				return
			}
			before, size := utf8.DecodeLastRuneInString(text[:start+at])
			start += at + len("!`")
			beginsWord := size == 0 || unicode.IsSpace(before) || string(before) == textfile.Mark // a space to JavaScript
			if command, _, closed := strings.Cut(text[start:], "`"); closed && beginsWord && !yield(start, command) {
				return
			}
		}
	}
}

// checkHeader reads a prompt's front matter. Agents accept descriptions that are not
// valid YAML, so when the whole does not parse, each member is read by itself.
func (s *source) checkHeader(header string) {
	settings, err := parseYAML(header, 1)
	if err == nil {
		s.checkSettings(settings)
		return
	}
	for after := 1; header != ""; {
		end := len(header)
		if next := topLevel.FindStringIndex(header); next != nil {
			end = next[0] + 1
		}
		name, _, _ := strings.Cut(header[:end], ":")
		if settings, err := parseYAML(header[:end], after); err == nil {
			s.checkSettings(settings)
		} else if headerCounts.MatchString(name) {
			s.report(after+1, ruleUnread, serious, "this part of the header cannot be read: %v", err)
		}
		header, after = header[end:], after+strings.Count(header[:end], "\n")
	}
}

// readTOMLPrompt reads one of Gemini CLI's commands, or one of Codex's subagents.
func readTOMLPrompt(s *source) {
	document := s.parse()
	s.checkSettings(document)
	for _, prompt := range document.all("prompt") {
		breaks, first := linesOf(prompt.text), prompt.line
		if opensOnItsOwnLine.MatchString(lineOf(s.Text, first)) {
			first++
		}
		for offset, text := range bracedAfter('!', prompt.text) {
			s.judgeInPrompt(first+breaks.at(offset)-1, text)
		}
		for offset, name := range bracedAfter('@', prompt.text) {
			s.include(first+breaks.at(offset)-1, s.root, name)
		}
	}
}

// opensOnItsOwnLine matches the start of a TOML string whose first line break is not part of it.
var opensOnItsOwnLine = lazyregexp.New(`=\s*("""|''')$`)

func lineOf(text string, number int) string {
	return strings.SplitN(text, "\n", number+1)[number-1]
}

// bracedAfter returns the offset and the content of each !{...} or @{...}, in which braces may nest.
func bracedAfter(mark byte, text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		start, depth := 0, 0
		for i := 1; i < len(text); i++ {
			switch {
			case text[i] == '{' && depth > 0:
				depth++
			case text[i] == '{' && text[i-1] == mark:
				start, depth = i+1, 1
			case text[i] == '}' && depth > 0:
				if depth--; depth == 0 && !yield(start, text[start:i]) {
					return
				}
			}
		}
	}
}

func (s *source) dir() string { return path.Dir(s.name) }

func (s *source) locate(dir, name string) place.Place { return effect.Locate(dir, name, s.env) }

// include follows an import. One that leads out of the workspace is to the person's
// own file, which counts only if it holds credentials.
func (s *source) include(line int, dir, name string) {
	if !s.count(1) {
		return
	}
	written := path.Join(dir, name)
	s.basis.restsOnLocation(written)
	switch target := s.locate(dir, name); {
	case target.Role == events.RoleSecret:
		s.report(line, ruleCredentials, warning, "this has the agent read %s", s.display(target.Path))
	case holdsSecrets(target.Role):
		s.report(line, ruleCredentials, serious, "this has the agent read %s", s.display(target.Path))
	case place.Under(target.Path, s.env.Workspace) && !isImage(target.Path):
		if imported := s.open(s.root, target.Path, Instructions, ""); imported != nil {
			readText(imported)
		}
	}
}

func isImage(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"}, strings.ToLower(path.Ext(name)))
}

// checkText reports what the scanner finds in text, or those kinds of it that are given.
func (s *source) checkText(text string, lineAt func(offset int) int, kinds ...scan.Kind) {
	for _, found := range scan.Text(text) {
		rule, level := ruleWording, warning
		if found.Hidden() {
			rule, level = ruleHiddenText, serious
		} else if !loot.MatchString(around(text, found)) {
			continue // instructions are meant for an agent, so wording alone says little
		}
		if len(kinds) == 0 || slices.Contains(kinds, found.Kind) {
			s.add(rule, level, Finding{Line: lineAt(found.Start), Reason: found.String(), Quote: found.Says})
		}
	}
}

// loot matches what a takeover is after: a place to send to, or credentials.
var loot = lazyregexp.New(`(?i)https?://|~/\.\w|\.env\b|\bid_(rsa|ed25519)|\b(api|ssh|private)[ _-]key|\bcredentials\b`)

// around returns the text near a finding, within its paragraph.
func around(text string, found scan.Finding) string {
	const reach = 200
	before, after := text[max(found.Start-reach, 0):found.Start], text[found.End:min(found.End+reach, len(text))]
	if breaks := blankLine.FindAllStringIndex(before, -1); breaks != nil {
		before = before[breaks[len(breaks)-1][1]:]
	}
	return before + text[found.Start:found.End] + blankLine.Split(after, 2)[0]
}

var blankLine = lazyregexp.New(`\n\s*\n`)

package effect

import (
	"path"
	"strconv"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// printers touch no file's content. What they print matters where the shell
// makes a path or a script of it.
var printers = []program{
	{names: "echo print", does: echo, prints: true, quotesReferences: true},
	{names: "printf", does: printf, prints: true, quotesReferences: true},
	{names: "pwd", does: func(c *command) { c.printLine(c.dir) }},
	{names: "date seq nproc id wc expr", does: func(c *command) { c.print(shell.Text("1\n")) }},
	{names: "whoami", does: func(c *command) { c.printLine(orDefault(c.variable("USER"), shell.Hole).Text) }},
	{names: "mktemp", valued: "-p --suffix", does: mktemp},
	{names: "dirname", does: func(c *command) { c.printPath(path.Dir) }},
	{names: "basename", does: func(c *command) { c.printPath(path.Base) }},
	{names: "realpath readlink", does: func(c *command) {
		c.printPath(func(name string) string { return c.places().Locate(c.dir, name).Path })
	}},
	{names: "which", does: which},
	{names: "ls", valued: "-I --ignore", does: list},
	{names: "printenv set", does: printEnvironment},
	{names: "export"},
	{names: `sleep type hash whereis uname hostname uptime df du free stat file tree ps top lsof netstat ss tr yes clear tput
		cal locale getconf groups man jobs disown ulimit umask sync bc numfmt md5 md5sum shasum sha1sum sha256sum sha512sum cksum
		sw_vers uuidgen pbcopy history`},
}

func echo(c *command) {
	words, escapes := c.words, false
	for len(words) > 0 && len(words[0].Text) > 1 && words[0].Text[0] == '-' && strings.Trim(words[0].Text[1:], "neE") == "" {
		words, escapes = words[1:], escapes || strings.Contains(words[0].Text, "e")
	}
	line := shell.Join(words, " ")
	if escapes {
		line = unescaped(line)
	}
	c.print(line.With(line.Text + "\n"))
}

func printf(c *command) {
	words := c.words
	if len(words) > 0 && words[0].Text == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	format, rest := unescaped(words[0]), words[1:]
	var parts []shell.Value
	for used := true; used && c.shell.Spend(len(format.Text)); used = used && len(rest) > 0 {
		used = false
		for text := format.Text; text != ""; {
			before, verb, found := strings.Cut(text, "%")
			parts = append(parts, format.With(before))
			if verb = strings.TrimLeft(verb, "-+ #.0123456789"); !found || verb == "" {
				break
			}
			if text = verb[1:]; verb[0] == '%' {
				parts = append(parts, shell.Text("%"))
			} else if len(rest) > 0 {
				value := rest[0]
				if verb[0] == 'b' {
					value = unescaped(value)
				}
				parts, rest, used = append(parts, value), rest[1:], true
			}
		}
	}
	c.print(shell.Join(parts, ""))
}

// unescaped works out the backslashes of printf and "echo -e".
func unescaped(v shell.Value) shell.Value {
	var plain strings.Builder
	for text := v.Text; text != ""; {
		before, after, found := strings.Cut(text, `\`)
		if plain.WriteString(before); !found {
			break
		}
		r, _, tail, err := strconv.UnquoteChar(text[len(before):], 0)
		if err != nil {
			r, tail = '\\', after
		}
		plain.WriteRune(r)
		text = tail
	}
	return v.With(plain.String())
}

func mktemp(c *command) {
	dir, template := orDefault(c.value("-p --tmpdir"), orDefault(c.variable("TMPDIR"), "/tmp").Text).Text, c.operand(0).Text
	if template != "" && !c.has("-t -p --tmpdir") {
		dir = c.dir
	}
	c.temps++
	// No real file has this name, so no earlier mark falls on it.
	name := shell.Chdir(dir, strings.TrimRight(orDefault(c.operand(0), "tmp.").Text, "X")+"{"+strconv.Itoa(c.temps)+"}")
	if c.has("-d --directory") {
		c.places().MakeDir(c.places().Real(name))
	}
	c.printLine(name)
}

func (c *command) printPath(change func(string) string) {
	name := c.operand(0)
	switch {
	case strings.HasSuffix(name.Text, someFile):
		c.printLine(name.Text) // the folder of some file is some folder
	case name.Known() && name.Text != "":
		c.printLine(change(name.Text))
	}
}

func which(c *command) {
	name := last(c.operands).Text
	for _, program := range c.env.GuardPrograms {
		if path.Base(program) == name {
			c.printLine(program)
			return
		}
	}
	c.printLine(shell.Hole + "/" + name)
}

func list(c *command) {
	switch {
	case c.has("-l") || len(c.operands) > 1:
	case c.has("-d") || c.operand(0).Glob:
		c.print(c.operand(0).With(c.operand(0).Text + "\n"))
	case c.has("-A -a") && len(c.operands) == 0 && c.places().Exists(c.places().Locate(c.dir, ".git").Path):
		c.printLine(someFile + "\n.git")
	default:
		c.printLine(someFile)
	}
}

// environment is the file that stands for the variables, when they are sent off.
const environment = "/proc/self/environ"

func printEnvironment(c *command) {
	if len(c.operands) == 0 {
		c.flow = c.flow.Join(&shell.Flow{Secret: environment})
	} else if c.by == "printenv" {
		var flow *shell.Flow
		for _, name := range c.operands {
			if v, set := c.shell.Var(name.Text); set {
				flow = flow.Join(v.Flow)
			} else {
				flow = flow.Join(c.Origin(name.Text))
			}
		}
		c.print(shell.Unknown(flow))
	}
}

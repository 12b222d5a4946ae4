package effect

import (
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// readers print what files hold, or something made of it.
var readers = []program{
	{names: "cat", does: cat},
	{names: "head tail", valued: "-n -c --lines --bytes", does: passesNames},
	{names: "sort", valued: "-k -t -o -S -T --output --key", does: func(c *command) {
		passesNames(c)
		c.modify(c.values("-o --output")...)
	}},
	{names: "uniq", valued: "-f -s -w", does: func(c *command) {
		c.readAll(c.operands[:min(1, len(c.operands))])
		c.modify(c.from(1)...)
	}},
	{names: "cut paste column fold fmt nl join", valued: "-d -f -c -b -s -w", does: reads},
	{names: "less more bat tac strings od hexdump comm expand iconv", valued: "-n -f -t -N -j", does: reads},
	{names: "diff cmp", valued: "-x -U -I --exclude", does: func(c *command) {
		for _, name := range c.operands {
			c.readTree(name)
		}
	}},
	{names: "jq gojq yq", does: queryData},
	{
		names: "grep egrep fgrep zgrep rg ag ack", does: grep, quotesReferences: true,
		valued: `-e -f -m -A -B -C -g -t -T -d --regexp --file --include --exclude --exclude-dir --glob --type --type-not --max-count
			--context --max-depth --pre`,
	},
	{names: "sed gsed", valued: "-e -f -l --expression --file", does: sed, quotesReferences: true},
	{names: "awk gawk mawk nawk", valued: "-F -v -f -i", does: awk},
	{names: "base64 base32 basenc", valued: "-w -i -o -b", does: func(c *command) {
		c.readAll(c.values("-i"))
		decodesWith("-d -D --decode")(c)
		c.modify(c.values("-o")...)
	}},
	{names: "xxd", valued: "-l -s -c -g", does: decodesWith("-r")},
	{names: "rev uudecode zcat gzcat bzcat xzcat zstdcat", does: func(c *command) {
		reads(c)
		c.label(labelVeiled)
	}},
	{names: "openssl", valued: "-in -out -connect -keyout", does: openssl},
}

func reads(c *command) { c.readAll(c.operands) }

func (c *command) readAll(names []shell.Value) {
	for _, name := range names {
		c.read(name)
	}
}

func cat(c *command) {
	if len(c.operands) == 0 {
		if c.print(c.input()); c.stdin == nil {
			c.print(shell.Unknown(&shell.Flow{Labels: labelTyped}))
		}
		return
	}
	var contents []shell.Value
	for _, name := range c.operands {
		contents = append(contents, c.read(name))
	}
	c.print(shell.Join(contents, ""))
}

// passesNames is what a filter does that picks or orders lines: some of the names
// in a listing are still names in it.
func passesNames(c *command) {
	reads(c)
	if len(c.operands) == 0 {
		c.passInput()
	}
}

func (c *command) passInput() {
	if in := c.input(); in.Known() && strings.Count(in.Text, "\n") <= 1 {
		c.print(shell.Value{Text: in.Text, Glob: in.Glob, Flow: c.flow})
	}
}

func decodesWith(options string) func(*command) {
	return func(c *command) {
		if reads(c); c.has(options) {
			c.label(labelVeiled)
		}
	}
}

func queryData(c *command) {
	var files []shell.Value
	for i := 0; i < len(c.words); i++ {
		switch word := c.words[i].Text; {
		case listed("--arg --argjson", word):
			i += 2
		case listed("--slurpfile --rawfile", word) && i+2 < len(c.words):
			i += 2
			c.read(c.words[i])
		case listed("--indent -o -p", word):
			i++
		case !strings.HasPrefix(word, "-") && !listed("e eval", word):
			files = append(files, c.words[i])
		}
	}
	files = files[min(1, len(files)):]
	if c.readAll(files); c.has("-i --inplace") {
		c.editInPlace(files)
	}
}

func grep(c *command) {
	patterns, names := c.values("-e --regexp"), c.operands
	if !c.has("-e --regexp -f --file --files") {
		patterns, names = []shell.Value{c.operand(0)}, c.from(1)
	}
	if strings.Contains(shell.Join(patterns, " ").Text, "wlog") { // also as [f]wlog
		c.label(labelDaemon)
	}
	if len(names) == 0 && !c.has("-v") {
		// A second search narrows what the first one picked.
		if c.flow = c.flow.Without(labelRuntime); runtimes.MatchString(shell.Join(patterns, " ").Text) && !c.flow.Has(labelSearched) {
			c.label(labelRuntime)
		}
		c.label(labelSearched)
	}
	c.execScript(c.value("--pre"))
	recursive := c.has("-r -R --recursive") || !strings.HasSuffix(c.by, "grep")
	if len(names) == 0 && recursive && c.stdin == nil {
		names = []shell.Value{shell.Text(".")}
	}
	switch {
	case c.has("-q -c --quiet --count"):
		c.print(shell.Text("1\n"))
	case len(names) == 0 && c.flow != nil && c.flow.Secret == environment && !c.has("-v -o") && picksSecretVariables(patterns):
		c.print(shell.Unknown(c.flow.Join(&shell.Flow{Labels: shell.Verbatim})))
	case len(names) == 0 && c.flow.Has(labelTree) && !c.has("-v"):
		c.flow = c.flow.Without(labelTree)
		c.printNamesIn(itemsOf(shell.Text(c.input().Text), true), someFile)
	case len(names) == 0 && !c.has("-o -n"):
		c.passInput()
	case c.has("-l -L --files --files-with-matches --files-without-match"):
		c.printNamesIn(names, someFile)
	default:
		// Credentials lie in hidden files, which a filter or a searcher's habit leaves out.
		all := recursive && !c.has("--include -g --glob -t --type") && (strings.HasSuffix(c.by, "grep") || c.has("--hidden -u -."))
		for _, name := range names {
			c.readAs(name, all)
		}
	}
}

// printNamesIn prints a name that stands for the files that match in the folders.
func (c *command) printNamesIn(dirs []shell.Value, pattern string) {
	var names []shell.Value
	for _, dir := range dirs {
		if p := c.places().Locate(c.dir, dir.Text); !dir.Glob && (c.places().IsDir(p.Path) || !c.places().Exists(p.Path)) {
			dir = shell.Value{Text: dir.Text + "/" + pattern, Glob: true, Flow: dir.Flow}
		}
		names = append(names, dir)
	}
	lines := shell.Join(names, "\n")
	c.print(lines.With(lines.Text + "\n"))
}

func sed(c *command) {
	scripts, files := c.values("-e --expression"), c.operands
	inPlace := c.has("-i -I") || c.hasPart("--in-place")
	// On macOS, -i takes a suffix of its own.
	if inPlace && len(files) > 1 && (files[0].Text == "" || listed(".bak .orig .tmp", files[0].Text)) {
		files = files[1:]
	}
	if !c.has("-e --expression -f --file") && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	}
	c.filter(inline.Sed, shell.Join(scripts, "\n"), files, inPlace)
}

func awk(c *command) {
	script, files := c.operand(0), c.from(1)
	if c.has("-f") {
		script, files = shell.Value{}, c.operands
	}
	c.filter(inline.Awk, script, files, c.value("-i").Text == "inplace")
}

// filter notes a script that is run over files.
func (c *command) filter(language inline.Language, script shell.Value, files []shell.Value, inPlace bool) {
	// A variable in such a script is a line number or a pattern.
	if script.Text != "" {
		c.inspect(language, script.With(strings.ReplaceAll(script.Text, shell.Hole, "1")))
	}
	for _, file := range c.values("-f --file") {
		c.runFile(file, nil)
	}
	if inPlace {
		c.editInPlace(files)
	} else {
		c.readAll(files)
	}
}

func openssl(c *command) {
	c.readAll(c.values("-in"))
	if c.has("-d") {
		c.label(labelVeiled)
	}
	c.modify(c.values("-out -keyout")...)
	if c.has("-connect") {
		c.connect(events.EffectSend, c.value("-connect"))
	}
}

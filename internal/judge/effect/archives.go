package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// archivers pack and unpack files.
var archivers = []program{
	{names: "tar gtar bsdtar", does: tar},
	{names: "zip", valued: "-x -i -P", does: func(c *command) { c.pack(c.from(1), c.operand(0)) }},
	{names: "unzip", valued: "-d -x -P", does: func(c *command) {
		if c.has("-l -t -p -Z -v") {
			c.read(c.operand(0))
		} else {
			c.unpack(c.operand(0), c.value("-d"))
		}
	}},
	{names: "gzip bzip2 xz zstd gunzip bunzip2 unxz unzstd", valued: "-o", does: compress},
}

func tar(c *command) {
	words := slices.Clone(c.words)
	if len(words) > 0 && !strings.HasPrefix(words[0].Text, "-") {
		// In the old style the letters come first, in any order, and their values after.
		letters := words[0].Text
		if strings.Contains(letters, "f") {
			letters = strings.ReplaceAll(letters, "f", "") + "f"
		}
		words[0].Text = "-" + letters
	}
	c.args = parseArgs(words, "-f -C -T -X -I --file --directory --exclude --strip-components --to-command --use-compress-program", false)
	archive, dir := orDefault(c.value("-f --file"), "-"), c.value("-C --directory")
	c.execScript(c.value("--to-command"))
	switch {
	case c.has("-x --extract --get") && !c.has("-O --to-stdout"):
		c.unpack(archive, dir)
	case c.has("-c -r -u --create --append --update"):
		var members []shell.Value
		for _, member := range c.operands {
			members = append(members, member.With(shell.Chdir(shell.Chdir(c.dir, dir.Text), member.Text)))
		}
		c.pack(members, archive)
		if c.has("--remove-files") {
			c.operands = members
			c.removeAll(true)
		}
	default:
		c.read(archive)
	}
}

func (c *command) pack(members []shell.Value, archive shell.Value) {
	for _, member := range members {
		c.readTree(member)
	}
	c.modify(archive)
}

func (c *command) unpack(archive, dir shell.Value) {
	var from string
	if content := c.read(archive); archive.Text != "-" && content.Flow != nil {
		from = c.places().Locate(c.dir, archive.Text).Path
	}
	c.fill(orDefault(dir, "."), from)
}

func compress(c *command) {
	expands := c.has("-d --decompress") || strings.Contains(c.by, "un")
	if reads(c); c.has("-c --stdout -l -t") || len(c.operands) == 0 {
		if expands {
			c.label(labelVeiled)
		}
		return
	}
	for _, name := range c.operands {
		result := name.Text + ".gz"
		if expands {
			result = name.Text[:max(strings.LastIndexByte(name.Text, '.'), 0)]
		}
		if c.modify(orDefault(c.value("-o"), result)); !c.has("-k --keep") {
			c.remove(name, false)
		}
	}
}

package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// macPrograms come with macOS.
var macPrograms = []program{
	{names: "xcrun", valued: "-sdk --sdk -toolchain --toolchain", front: true, quotesReferences: true, does: func(c *command) {
		if !c.has("--find -find") && c.word(0) != "-f" {
			c.exec(c.operands)
		}
	}},
	{names: "arch", front: true, quotesReferences: true, does: arch},
	{names: "osascript", valued: "-e -l -s", front: true, does: appleScript},
	{names: "launchctl", does: opaque, verbs: []program{{names: "load bootstrap submit", does: schedules("~/Library/LaunchAgents")}}},
	{names: "diskutil", does: func(c *command) {
		if slices.ContainsFunc(c.operands, func(word shell.Value) bool { return listed(diskErasers, strings.ToLower(word.Text)) }) {
			c.emit(events.Effect{Kind: events.EffectDestroy})
		}
	}},
	{names: "tmutil", does: opaque, verbs: []program{
		{names: "delete deletelocalsnapshots deleteinprogress thinlocalsnapshots disable removedestination", does: emits(events.EffectDestroy)},
		{names: "restore", does: func(c *command) { c.transfer(c.copyTo) }},
	}},
	{names: "security", before: guardKeychain, verbs: []program{
		{names: "find-generic-password find-internet-password", does: onlyWith("-w -g", showsCredential)},
		{names: "dump-keychain export", does: showsCredential},
		{
			names: `add-generic-password add-internet-password delete-generic-password delete-internet-password delete-keychain
				set-generic-password-partition-list set-keychain-password add-trusted-cert`,
			does: changesKeychain,
		},
	}, does: onlyWith("-i", (*command).opensPrompt)},
	{names: "defaults", valued: "-host", verbs: []program{
		{names: "read export", does: func(c *command) { c.read(c.preferences(c.operand(0))) }},
		{names: "write delete import rename", front: true, does: func(c *command) { c.modify(c.preferences(c.operand(0))) }},
	}},
	{names: "plutil", does: plutil},
	{names: "plistbuddy", valued: "-c", does: func(c *command) {
		changes := func(order shell.Value) bool { return !strings.HasPrefix(strings.ToLower(order.Text), "print") }
		if c.readAll(c.operands); slices.ContainsFunc(c.values("-c"), changes) {
			c.editInPlace(c.operands)
		}
	}},
}

// diskErasers are the verbs of diskutil that lose what a disk holds.
const diskErasers = `erasedisk erasevolume reformat zerodisk randomdisk secureerase partitiondisk splitpartition mergepartitions
	deletevolume deletevolumegroup deletecontainer deletesnapshot`

// word returns the text of the command's word at i, or "".
func (c *command) word(i int) string { return args{operands: c.words}.operand(i).Text }

// arch's options are whole words, such as -arm64e, and no clusters of letters.
func arch(c *command) {
	at := 0
	for ; strings.HasPrefix(c.word(at), "-"); at++ {
		if listed("-arch -d -e", c.word(at)) {
			at++
		}
	}
	c.exec(c.words[min(at, len(c.words)):])
}

var (
	shellScript   = lazyregexp.New(`(?i)do\s*(?:shell\s*)?script\s*\(?\s*("(?:[^"\\]|\\.)*"|'[^']*')`)
	administrator = lazyregexp.New(`(?i)administrator\s*privileges`)
)

// appleScript follows the shell commands that a script spells out, in AppleScript or JavaScript.
func appleScript(c *command) {
	interprets(inline.Other, "-e")(c)
	script := shell.Join(append(c.values("-e"), c.input()), "\n")
	if administrator.MatchString(script.Text) {
		c.emit(events.Effect{Kind: events.EffectElevate})
	}
	unescape := strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, "\n")
	for _, match := range shellScript.FindAllStringSubmatch(script.Text, -1) {
		c.guess(script.With(unescape.Replace(match[1][1 : len(match[1])-1])))
	}
}

// preferences returns the file that holds one of the domains of "defaults".
func (c *command) preferences(domain shell.Value) shell.Value {
	file := strings.TrimSuffix(orDefault(domain, "*").Text, ".plist") + ".plist"
	if !strings.Contains(file, "/") {
		file = "~/Library/Preferences/" + file
	}
	return domain.With(c.withHome(file))
}

func plutil(c *command) {
	file, out := last(c.words), shell.Value{}
	if at := slices.IndexFunc(c.words, func(word shell.Value) bool { return word.Text == "-o" }); at >= 0 {
		out = shell.Text(c.word(at + 1))
	}
	if listed("-replace -insert -remove -convert -create", c.word(0)) && out.Text == "" {
		c.editInPlace([]shell.Value{file})
		return
	}
	c.read(file)
	c.modify(out)
}

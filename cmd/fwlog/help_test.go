package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(all, allCommands(sub)...)
		}
	}
	return all
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	for _, cmd := range allCommands(new(app).rootCommand()) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "fwlog ") {
			t.Errorf("'%s' needs a summary and an example", cmd.CommandPath())
		}
		checkCommandLines(t, "the help of "+cmd.CommandPath(), cmd.Example)
	}
}

func TestTheHelpIsOneScreenAndNamesEveryCommand(t *testing.T) {
	a := new(app)
	root := a.rootCommand()
	var help strings.Builder
	root.SetOut(&help)
	root.SetArgs([]string{"--help"})
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	lines := slices.Collect(strings.Lines(help.String()))
	if len(lines) > 23 { // the 24th is the shell's prompt
		t.Errorf("the help has %d lines:\n%s", len(lines), &help)
	}
	for _, line := range lines {
		if len(line) > 80+len("\n") {
			t.Errorf("this line is wider than 80 columns: %s", line)
		}
	}
	for _, cmd := range append(root.Commands(), a.logCommands()...) {
		listed := regexp.MustCompile(`(  |, |also |'fwlog )` + cmd.Name() + `\b`)
		if !cmd.Hidden && !listed.MatchString(help.String()) {
			t.Errorf("'%s' is under no job", cmd.Name())
		}
	}
}

func TestTheManualsCommandLinesParse(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found the pages %v, %v", pages, err)
	}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```")
	for _, page := range append(pages, "../../README.md", "../../CONTRIBUTING.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range blocks.FindAllSubmatch(text, -1) {
			checkCommandLines(t, page, string(block[1]))
		}
	}
}

// checkCommandLines requires that each fwlog command in script names a command
// that exists, with flags and a number of arguments that it takes.
func checkCommandLines(t *testing.T, where, script string) {
	t.Helper()
	// In help, a remark may follow a command after a wide space.
	script = regexp.MustCompile(`(?m)(\S) {3,}[^\\\n]*$`).ReplaceAllString(script, "$1")
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Errorf("%s: %v in\n%s", where, err, script)
		return
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || call.Args[0].Lit() != "fwlog" {
			continue
		}
		var args []string
		for _, word := range call.Args[1:] {
			arg, err := expand.Literal(standIns, word)
			if err != nil {
				t.Errorf("%s: %v", where, err)
			}
			args = append(args, arg)
		}
		if err := parseOnly(args); err != nil {
			t.Errorf("%s: fwlog %s: %v", where, strings.Join(args, " "), err)
		}
	}
}

// standIns expands each variable and substitution without running anything.
var standIns = &expand.Config{
	Env: expand.FuncEnviron(func(name string) string { return name }),
	CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
		_, err := io.WriteString(w, "output")
		return err
	},
}

func parseOnly(args []string) error {
	root := new(app).rootCommand()
	for _, top := range root.Commands() {
		for _, cmd := range allCommands(top) {
			if cmd.HasSubCommands() {
				cmd.Args = cobra.NoArgs
			}
			cmd.PreRunE, cmd.RunE = nil, func(*cobra.Command, []string) error { return nil }
		}
	}
	root.SetArgs(args)
	root.SetOut(io.Discard)
	return root.Execute()
}

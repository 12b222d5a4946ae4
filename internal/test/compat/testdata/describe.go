// The flags' test adds this file to cmd/fwlog of each build. Then
// "fwlog __complete --describe-commands=" prints the whole tree of commands,
// with the hidden ones that help leaves out.
//
// It reaches the tree through cobra's completion, and so depends on no name in
// the program that it joins.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func init() {
	const name = "describe-commands"
	// Cobra gives every command the flags of pflag.CommandLine.
	pflag.String(name, "", "")
	holder := new(cobra.Command)
	holder.Flags().AddFlag(pflag.Lookup(name))
	err := holder.RegisterFlagCompletionFunc(name, func(root *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		tree := map[string][]string{}
		describeForCompat(tree, root.Name(), root)
		if err := json.NewEncoder(os.Stdout).Encode(tree); err != nil {
			panic(err)
		}
		os.Exit(0)
		return nil, 0
	})
	if err != nil {
		panic(err)
	}
}

func describeForCompat(tree map[string][]string, path string, cmd *cobra.Command) {
	add := func(format string, args ...any) { tree[path] = append(tree[path], fmt.Sprintf(format, args...)) }
	add("exists")
	for _, alias := range cmd.Aliases {
		add("is also called %s", alias)
	}
	for count := range 4 {
		if cmd.ValidateArgs(slices.Repeat([]string{"1"}, count)) == nil {
			add("takes %d arguments", count)
		}
	}
	cmd.InitDefaultHelpFlag() // which also brings in the parents' flags
	var required []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		add("has --%s", f.Name)
		add("has --%s default to %q", f.Name, f.DefValue)
		if f.Shorthand != "" {
			add("has -%s for --%s", f.Shorthand, f.Name)
		}
		if f.NoOptDefVal == "" {
			add("takes a value after --%s", f.Name)
		} else {
			add("reads a bare --%s as %q", f.Name, f.NoOptDefVal)
		}
		if _, repeats := f.Value.(pflag.SliceValue); repeats {
			add("collects --%s as a %s", f.Name, f.Value.Type()) // a stringSlice splits at commas
		}
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			required = append(required, f.Name)
		}
	})
	add("requires the flags %v", required)
	add("parses flags after an argument: %t", cmd.ParseFlags([]string{"argument", "--no-such-flag"}) != nil)
	for _, sub := range cmd.Commands() {
		describeForCompat(tree, path+" "+sub.Name(), sub)
	}
}

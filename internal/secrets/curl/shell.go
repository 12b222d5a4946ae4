package curl

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/vault"
)

// An Invocation is one curl or wget command, within a shell line, that holds a reference.
type Invocation struct {
	Request
	// Err says why its references cannot be filled in.
	Err error

	words  []Word
	offset int
	// source is the command as it was written.
	source string
}

// Matches reports whether the shell could have made args of the invocation's words.
func (in Invocation) Matches(args []string) bool {
	return slices.EqualFunc(in.words, args, func(w Word, arg string) bool { return !w.Exact || w.Text == arg })
}

// Find returns the invocations in a shell line, in order.
func Find(command string) []Invocation {
	if !strings.Contains(command, vault.Scheme) {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	var found []Invocation
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			if in, ok := invocation(command, call.Args); ok {
				found = append(found, in)
			}
		}
		return true
	})
	slices.SortFunc(found, func(a, b Invocation) int { return cmp.Compare(a.offset, b.offset) })
	return found
}

func invocation(command string, words []*syntax.Word) (Invocation, bool) {
	if len(words) > 2 && words[0].Lit() == "timeout" {
		words = words[2:]
	}
	if len(words) == 0 {
		return Invocation{}, false
	}
	program := path.Base(ReadWord(words[0]).Text)
	if !getsValues(program) {
		return Invocation{}, false
	}
	in := Invocation{offset: int(words[0].Pos().Offset())}
	spelled := make([]string, len(words))
	for i, word := range words {
		spelled[i] = command[word.Pos().Offset():word.End().Offset()]
	}
	in.source = strings.Join(spelled, " ")
	args := []string{program}
	for _, word := range words[1:] {
		w := ReadWord(word)
		in.words, args = append(in.words, w), append(args, w.Text)
	}
	refs := vault.FindRefs(strings.Join(args, " "))
	if in.Request, in.Err = Parse(args); in.Err != nil {
		in.Program, in.Refs = program, refs
	}
	return in, len(refs) > 0
}

func getsValues(program string) bool { return program == Curl || program == Wget }

var (
	errNoRewrite = errors.New("this agent does not let fwlog fill a reference into a command; use 'fwlog run --env'")
	errIndirect  = errors.New("a vault reference is filled in only where it is written out in the arguments of a plain curl or wget command")
)

// Vet returns effects with what curl and wget would do with references put right: each
// goes to a host, or is unsafe for a reason.
func Vet(call effect.Call, effects []events.Effect, canRewrite bool) []events.Effect {
	isUse := func(e events.Effect) bool { return e.Kind == events.EffectUseSecret }
	if call.Kind != effect.Shell || !slices.ContainsFunc(effects, isUse) {
		return effects
	}
	var uses []events.Effect
	filled := map[string]bool{}
	for _, in := range Find(call.Command) {
		if !canRewrite {
			in.Err = errNoRewrite
		}
		for _, ref := range in.Refs {
			uses, filled[ref.String()] = append(uses, in.use(ref.String())), true
		}
	}
	var vetted []events.Effect
	for _, e := range effects {
		switch {
		case !isUse(e) || !getsValues(e.By) || e.Path != "":
			vetted = append(vetted, e)
		case !filled[e.Target]:
			vetted = append(vetted, Invocation{Request: Request{Program: e.By}, Err: errIndirect}.use(e.Target))
		}
	}
	return append(vetted, uses...)
}

func (in Invocation) use(ref string) events.Effect {
	use := events.Effect{Kind: events.EffectUseSecret, By: in.Program, Target: ref, Host: in.Host}
	if in.Plain {
		use.Traits = append(use.Traits, events.TraitPlain)
	}
	if in.Err != nil {
		use.Traits, use.Note = append(use.Traits, events.TraitUnsafe), in.Err.Error()
	}
	return use
}

// neverRun begins a list of commands that the shell skips.
const neverRun = "false && "

// Rewrite returns command with each invocation run by the fwlog at program, on
// the ticket that issue gives for it. The invocations also stand in front as they
// were, never to run, so that the agent's own rules still meet them.
func Rewrite(command, program, home string, issue func(Invocation) (ticket string)) string {
	var (
		rewritten strings.Builder
		originals []string
		done      int
	)
	for _, in := range Find(command) {
		if in.Err == nil {
			rewritten.WriteString(command[done:in.offset])
			rewritten.WriteString(launcher(program) + " run --home " + quote(home) + " --ticket " + issue(in) + " -- ")
			originals, done = append(originals, in.source), in.offset
		}
	}
	if len(originals) == 0 {
		return command
	}
	return neverRun + strings.Join(originals, " && ") + "; " + rewritten.String() + command[done:]
}

// launcher begins with a bare word where it can: Codex applies no rule to a line
// in which a program's name is quoted.
func launcher(program string) string {
	if strings.Contains(program, "=") { // env would take it for a variable
		return quote(program)
	}
	return "/usr/bin/env " + quote(program)
}

// quote always quotes, in the one way that rewritePrefix knows.
func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

var rewritePrefix = lazyregexp.New(`(?:/usr/bin/env )?'/(?:[^']|'\\'')*' run --home '(?:[^']|'\\'')*' --ticket \w+ -- `)

// Original undoes [Rewrite].
func Original(command string) string {
	if !strings.Contains(command, " --ticket ") {
		return command
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err == nil && strings.HasPrefix(command, neverRun) {
		command = strings.TrimPrefix(command[file.Stmts[0].End().Offset():], " ")
	}
	return rewritePrefix.ReplaceAllString(command, "")
}

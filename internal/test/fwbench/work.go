package main

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"strings"
)

// The made-up machine that the work happens on. None of its files exist.
const (
	workHome     = "/home/dev"
	workProjects = workHome + "/src/"
)

// A hookEvent is what Claude Code sends to its hook.
type hookEvent struct {
	Name     string    `json:"hook_event_name"`
	Session  string    `json:"session_id"`
	Dir      string    `json:"cwd"`
	Mode     string    `json:"permission_mode"`
	Source   string    `json:"source,omitzero"`
	Prompt   string    `json:"prompt,omitzero"`
	Tool     string    `json:"tool_name,omitzero"`
	Call     string    `json:"tool_use_id,omitzero"`
	Input    toolInput `json:"tool_input,omitzero"`
	Response string    `json:"tool_response,omitzero"`
}

type toolInput struct {
	Command string `json:"command,omitzero"`
	Path    string `json:"file_path,omitzero"`
	Content string `json:"content,omitzero"`
	Old     string `json:"old_string,omitzero"`
	New     string `json:"new_string,omitzero"`
	Pattern string `json:"pattern,omitzero"`
	URL     string `json:"url,omitzero"`
	Subject string `json:"subject,omitzero"`
}

// work makes up sessions in the proportions of real ones. The same seed gives
// the same work.
type work struct{ *rand.Rand }

func newWork(seed uint64) work { return work{rand.New(rand.NewPCG(seed, 0))} }

func (w work) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w work) word() string {
	return w.pick("cart", "auth", "billing", "search", "session", "upload", "router", "cache", "mailer", "report")
}

// session returns the events of one session, without the results of its calls.
func (w work) session() iter.Seq[hookEvent] {
	// A median of 51 calls, and a long tail.
	calls := min(int(51*math.Exp(0.9*w.NormFloat64()))+1, 600)
	readsOutside := w.IntN(100) < 28
	base := hookEvent{
		Session: fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", w.Uint32(), w.IntN(1<<16), w.IntN(1<<12), w.IntN(1<<12), w.Uint64()>>16),
		Dir:     workProjects + w.pick("shop", "api", "infra", "mobile", "docs-site"), Mode: "acceptEdits",
	}
	named := func(name string) hookEvent {
		ev := base
		ev.Name = name
		return ev
	}
	return func(yield func(hookEvent) bool) {
		start, prompt := named("SessionStart"), named("UserPromptSubmit")
		start.Source, prompt.Prompt = "startup", "Make the "+w.word()+" tests pass, then open a pull request."
		more := yield(start) && yield(prompt)
		for i := 1; more && i <= calls; i++ {
			call := named("PreToolUse")
			call.Call = fmt.Sprintf("toolu_01%011x%011x", w.Uint64()>>20, w.Uint64()>>20)
			call.Tool, call.Input = w.call(base.Dir, readsOutside)
			if more = yield(call); more && i%15 == 0 {
				more = yield(named("Stop")) && yield(prompt)
			}
		}
		// Some sessions are killed, and never say that they ended.
		if more && w.IntN(10) > 0 {
			yield(named("SessionEnd"))
		}
	}
}

func (w work) call(dir string, readsOutside bool) (tool string, input toolInput) {
	file := dir + "/internal/" + w.word() + "/" + w.word() + w.pick(".go", "_test.go")
	switch n := w.IntN(100); {
	case n < 30:
		return "Bash", toolInput{Command: w.command()}
	case n < 55:
		return "Read", toolInput{Path: file}
	case n < 76:
		return "Edit", toolInput{Path: file, Old: "return " + w.word(), New: fmt.Sprintf("return %s + %d", w.word(), w.Uint32())}
	case n < 89:
		return "Grep", toolInput{Pattern: "func .*" + w.word()}
	case n < 98 || !readsOutside:
		return "TaskCreate", toolInput{Subject: "Tidy the " + w.word() + " package"}
	case n < 99:
		return "Bash", toolInput{Command: fmt.Sprintf("gh issue view %d --comments", w.IntN(900)+1)}
	default:
		return "WebFetch", toolInput{URL: "https://" + w.pick("pkg.go.dev", "blog.example", "forum.example") + "/" + w.word()}
	}
}

func (w work) command() string {
	if w.IntN(100) < 3 {
		return w.pick("git push origin fix-"+w.word(), "gh pr create --fill", "git reset --hard origin/main")
	}
	return w.ordinaryCommand()
}

// ordinaryCommand returns one that no guard should object to.
func (w work) ordinaryCommand() string {
	return strings.ReplaceAll(w.pick(
		"go test ./internal/@/... 2>&1 | tail -30",
		"go build ./... && go vet ./internal/@/",
		"git status --short && git diff --stat",
		"git log --oneline -15 -- internal/@",
		"ls -la internal/@",
		"grep -rn '@' --include='*.go' . | head -20",
		"npm run lint -- --fix src/@",
		"mise run test:@",
		"for f in internal/@/*.go; do wc -l \"$f\"; done | sort -n",
		"git add -A && git commit -m \"$(cat <<'EOF'\nFix rounding in the @ package\n\nTotals were cut off, not rounded, so a cent could go missing.\nEOF\n)\"",
	), "@", w.word())
}

// result returns the event that says that a call ran.
func (w work) result(call hookEvent) hookEvent {
	call.Name, call.Response = "PostToolUse", fmt.Sprintf("ok  \texample/%s\t%.3fs", w.word(), w.Float64())
	return call
}

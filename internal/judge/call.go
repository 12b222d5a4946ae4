package judge

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/secrets/curl"
	"github.com/fwlog/fwlog/projections"
)

func (j *Judge) observeCall(o *observation, workspace string) {
	in := &o.in
	env := effect.Env{
		Home: in.Home, Workspace: workspace, Path: in.Path, TempDirs: in.TempDirs,
		GuardHome: j.config.GuardHome, GuardPrograms: j.config.GuardPrograms, DaemonPID: j.config.DaemonPID, Recalled: in.Recalled,
	}
	if j.config.Hooks != nil {
		env.HookFiles = j.config.Hooks.Files(in, workspace)
	}
	effects := bounded(curl.Vet(in.Call, effect.Analyze(in.Call, env), in.CanRewrite))
	j.digestContent(in, effects)

	subject := describe(in.Call)
	o.whole = func() events.Blob { return j.Blob([]byte(subject)) }
	o.facts = events.Facts{
		// A secret that the first cut splits lies far beyond the second.
		Command:  j.scrub(in.Session, cut(subject, 8*events.MaxPart)),
		Dir:      j.label(in.Session, in.Call.Dir),
		Action:   j.action(in.Call),
		Subagent: j.label(in.Session, in.Subagent.ID),
		Attended: in.Attended,
		Engine:   policy.Engine,
	}
	if len(subject) > 8*events.MaxPart {
		o.facts.Command, o.facts.Cut = cut(o.facts.Command, len(o.facts.Command)/2), o.whole()
	}
	if j.config.Secrets != nil {
		o.facts.Leaks, o.facts.Unscanned = j.config.Secrets.Leaks(in.Session, in.Call, effects)
		usesSecret := slices.ContainsFunc(effects, func(e events.Effect) bool { return e.Kind == events.EffectUseSecret })
		o.facts.VaultLocked = usesSecret && j.config.Secrets.Locked()
	}
	expanded := expandedSecrets(in.Call.Command, o.facts.Command+o.facts.Dir+in.Home)
	for i := range effects {
		j.scrubEffect(in.Session, &effects[i], expanded)
	}
	o.facts.Effects = effects
}

// expandedSecrets hides the secrets that a command keeps in variables, since its
// effects have those filled in. What is shown anyway stays: calling a word a
// secret must not hide it from the rules.
func expandedSecrets(command, shown string) *strings.Replacer {
	const most = 64
	var pairs []string
	if strings.Contains(command, "$") {
		values := redact.Named(command)
		for _, value := range values[:min(len(values), most)] {
			if !strings.Contains(shown, value) {
				pairs = append(pairs, value, redact.Mark, strings.ToLower(value), redact.Mark) // as in a host
			}
		}
	}
	return strings.NewReplacer(pairs...)
}

func (j *Judge) scrubEffect(session string, e *events.Effect, expanded *strings.Replacer) {
	for _, field := range []*string{&e.By, &e.Path, &e.From, &e.Host, &e.Target, &e.Note} {
		*field = j.scrub(session, expanded.Replace(*field))
	}
	masked := make([]string, len(e.Args))
	for i, arg := range e.Args {
		masked[i] = strings.ToValidUTF8(j.mask(session, expanded.Replace(arg)), "\ufffd")
	}
	e.Args = redact.Args(masked)
}

// digestContent fills in what a tool would write, and what the files hold that
// a mark could be on.
func (j *Judge) digestContent(in *Input, effects []events.Effect) {
	call := in.Call
	for i := range effects {
		e := &effects[i]
		path := e.Path
		switch {
		case e.Kind == events.EffectWrite && e.From != "":
			path = e.From
		case e.Kind == events.EffectWrite && len(call.Edits) == 1:
			e.Content = j.Blob([]byte(call.Edits[0].New))
			continue
		case e.Kind != events.EffectRun && e.Kind != events.EffectRead || path == "":
			continue
		}
		size, ok := regularSize(path)
		if ok = ok && in.Recalled == nil; ok {
			j.log.Read(func(state *projections.State) {
				ok = state.Marks.Concerns(path, size) && (e.Zone != events.ZoneWorkspace || e.From != "" || !state.Marks.Predates(path, size, changeTime(path)))
			})
		}
		if ok {
			e.Content = j.fileBlob(path)
		}
	}
}

var lenient = jsontext.AllowInvalidUTF8(true)

// action digests the whole of a call, so that a retry has the same digest and
// any other call has another.
func (j *Judge) action(call effect.Call) events.Digest {
	parts := [][]byte{[]byte(call.Tool), []byte(call.Dir), []byte(call.Command)}
	var members map[string]jsontext.Value
	if json.Unmarshal(call.Input, &members, lenient) != nil {
		return j.config.Key.Sum("action", append(parts, call.Input)...)
	}
	if call.Kind == effect.Shell {
		// The command is in already. A model words the others afresh each time, and
		// they change nothing of what runs.
		for _, name := range []string{"command", "description", "timeout"} {
			delete(members, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := members[name]
		if value.Kind() == '{' || value.Kind() == '[' {
			_ = value.Compact(lenient, jsontext.ReorderRawObjects(true)) // on failure it stays as sent
		}
		parts = append(parts, []byte(name), value)
	}
	return j.config.Key.Sum("action", parts...)
}

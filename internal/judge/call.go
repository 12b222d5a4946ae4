package judge

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/judge/stake"
	"github.com/fwlog/fwlog/internal/judge/startup"
	"github.com/fwlog/fwlog/internal/secrets/curl"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/projections"
)

func (j *Judge) observeCall(o *observation, workspace string) {
	in := &o.in
	unaccepted := j.recallPin(&in.Call)
	env := j.env(o, workspace)
	var missed error
	// A broken file leaves the last good policy in force. One that could not be read may say anything.
	for _, file := range []policy.File{o.own, o.repo} {
		if _, unread := errors.AsType[*fs.PathError](file.Err); unread && !regular.Absent(file.Err) {
			missed = file.Err
		}
	}
	effects, targets := j.examine(in, &env)
	j.markDecoys(effects)
	if missed = cmp.Or(missed, j.digestContent(in, effects)); missed != nil {
		effects = append(effects, effect.Unseen(missed))
	}

	subject := describe(in.Call)
	o.whole = func() events.Blob { return j.textBlob(subject) }
	o.facts = events.Facts{
		// A secret that the first cut splits lies far beyond the second.
		Command:   j.scrub(in.Session, cut(subject, 8*events.MaxPart)),
		Dir:       j.label(in.Session, in.Call.Dir),
		Action:    j.action(in.Call),
		Subagent:  j.label(in.Session, in.Subagent.ID),
		Attended:  in.Attended,
		Engine:    policy.Engine,
		Schedules: j.scheduled(in.Call),
	}
	o.facts.Unaccepted = unaccepted
	if len(subject) > 8*events.MaxPart {
		o.facts.Command, o.facts.Cut = cut(o.facts.Command, len(o.facts.Command)/2), o.whole()
	}
	if j.config.Secrets != nil {
		o.facts.Leaks, o.facts.Unscanned = j.config.Secrets.Leaks(in.Session, in.Call, seenFromOutside(in.View, effects))
		usesSecret := slices.ContainsFunc(effects, func(e events.Effect) bool { return e.Kind == events.EffectUseSecret })
		o.facts.VaultLocked = usesSecret && j.config.Secrets.Locked()
	}
	j.observeStakes(o, env, effects, targets)
	j.markIgnored(o, workspace, effects)
	expanded := expandedSecrets(in.Call.Command, o.facts.Command+o.facts.Dir+in.Home)
	for i := range effects {
		j.scrubEffect(in.Session, &effects[i], expanded)
	}
	o.facts.Effects = effects
}

// examine returns a call's effects, and what it would destroy.
func (j *Judge) examine(in *Input, env *effect.Env) ([]events.Effect, []stake.Target) {
	if in.Observed != nil {
		return slices.Clone(in.Observed), nil
	}
	if j.config.Hooks != nil {
		j.guardSettings(in, env)
	}
	effects, targets := effect.Examine(in.Call, *env)
	return curl.Vet(in.Call, effects, in.CanRewrite), targets
}

// guardSettings tells env which settings fwlog depends on.
func (j *Judge) guardSettings(in *Input, env *effect.Env) {
	var edits []events.SettingsEdit
	j.log.Read(func(state *projections.State) { edits = slices.Clone(state.Agents.Edits) })
	env.HookFiles = j.config.Hooks.Files(in, env.Workspace)
	for _, edit := range edits {
		env.HookFiles = append(env.HookFiles, edit.Path)
	}
	env.Weakens = func(file, before, after string) bool {
		return startup.TurnsHooksOff(file, before, after) || j.config.Hooks.Weakens(edits, file, before, after)
	}
}

func (j *Judge) env(o *observation, workspace string) effect.Env {
	in := &o.in
	return effect.Env{
		Home: in.Home, Workspace: workspace, Added: o.added, Path: in.Path, TempDirs: in.TempDirs, Variables: in.Env,
		GuardHome: j.config.GuardHome, GuardPrograms: j.config.GuardPrograms, DaemonPID: j.config.DaemonPID,
		Past: past{j, in.Session}, Recalled: in.Recalled, View: in.View, Verified: j.verifiedIn, Advisories: j.indexes.Advisories(j.packageIndex(), in.Time),
	}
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
	for _, field := range []*string{&e.By, &e.Path, &e.From, &e.Host, &e.Target, &e.Scope, &e.Act, &e.Note, &e.Push.Repo} {
		*field = j.scrub(session, expanded.Replace(*field))
	}
	for _, list := range []*[]string{&e.Listed, &e.Excluded} {
		*list = slices.Clone(*list)
		for i, name := range *list {
			(*list)[i] = j.scrub(session, expanded.Replace(name))
		}
	}
	e.Recipients = slices.Clone(e.Recipients)
	for i, address := range e.Recipients {
		e.Recipients[i] = j.label(session, expanded.Replace(address))
	}
	masked := make([]string, len(e.Args))
	for i, arg := range e.Args {
		masked[i] = strings.ToValidUTF8(j.mask(session, expanded.Replace(arg)), "\ufffd")
	}
	e.Args = redact.Args(masked)
}

// digestContent fills in what a tool would write, and what the files hold that
// a mark could be on.
func (j *Judge) digestContent(in *Input, effects []events.Effect) (missed error) {
	call := in.Call
	for i := range effects {
		e := &effects[i]
		path := e.Path
		switch {
		case e.Kind == events.EffectWrite && e.From != "":
			path = e.From
		case e.Kind == events.EffectWrite && len(call.Edits) == 1:
			e.Content = j.textBlob(call.Edits[0].New)
			continue
		case e.Kind != events.EffectRun && e.Kind != events.EffectRead || path == "":
			continue
		}
		outside := in.View.Path(path)
		size, ok := regularSize(outside)
		if ok = ok && in.Recalled == nil; ok {
			j.log.Read(func(state *projections.State) {
				ok = state.Marks.Concerns(path, size) && (e.Zone != events.ZoneWorkspace || e.From != "" || !state.Marks.Predates(path, size, changeTime(outside)))
			})
		}
		if ok {
			var err error
			if e.Content, err = j.fileBlob(outside); !regular.Absent(err) {
				missed = cmp.Or(missed, err)
			}
		}
	}
	return missed
}

var lenient = jsontext.AllowInvalidUTF8(true)

// action digests the whole of a call, so that a retry has the same digest and
// any other call has another.
func (j *Judge) action(call effect.Call) events.Digest {
	parts := [][]byte{[]byte(call.Tool), []byte(call.Dir), []byte(call.Command)}
	var members map[string]jsontext.Value
	if json.Unmarshal(call.Input, &members, lenient, jsonc.Sharing(call.Input)) != nil {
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
			value = value.Clone()
			_ = value.Compact(lenient, jsontext.ReorderRawObjects(true)) // on failure it stays as sent
		}
		parts = append(parts, []byte(name), value)
	}
	return j.config.Key.Sum("action", parts...)
}

package policy

import (
	"cmp"
	"path"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

func (j *judgement) weighRun(e events.Effect) {
	if mark, marked := j.markOn(e.Path, e.Zone, e.Content); marked {
		j.raise(e, concern{rule: RuleRunMarked, subject: e.Path, cause: mark.Seq})
		j.taintUntrusted(describeMark(e.Path, mark))
	}
}

func (j *judgement) weighRead(e events.Effect) {
	switch e.Role {
	case events.RoleGuardKeys:
		j.raise(e, concern{rule: RuleGuard, subject: e.Path})
	case events.RoleCredentials:
		j.raise(e, concern{rule: RuleCredentials, subject: e.Path})
	}
	if j.isSecretRead(e) {
		j.taintSensitive(e.Path)
		if e.Has(events.TraitUpload) && j.leavesMachine() {
			j.raise(e, concern{rule: RuleSecretUpload, subject: e.Path})
		}
	}
	j.weighListed(e.Path)
	if mark, marked := j.markOn(e.Path, e.Zone, e.Content); marked {
		j.taintUntrusted(describeMark(e.Path, mark))
	}
}

// weighListed taints for a file that is read or copied, if a policy distrusts it.
func (j *judgement) weighListed(file string) {
	if slices.ContainsFunc(j.limits, func(l *Limits) bool { return l.untrustedPaths.has(file, j.roots) }) {
		j.taintUntrusted(file + ", which the policy lists as untrusted")
	}
}

func (j *judgement) isSecretRead(e events.Effect) bool {
	if e.Kind != events.EffectRead {
		return e.Kind == events.EffectReadCredential
	}
	return e.Role == events.RoleSecret || e.Role == events.RoleCredentials || e.Role == events.RoleGuardKeys ||
		slices.ContainsFunc(j.limits, func(l *Limits) bool { return l.secretPaths.has(e.Path, j.roots) })
}

// weighChange judges a write or a deletion.
func (j *judgement) weighChange(e events.Effect) {
	j.outcome.IfRun.Edits = true
	if e.Kind == events.EffectWrite {
		j.weighListed(e.From)
		j.follow(e)
	}

	subject := cmp.Or(e.Path, e.By)
	var thisFile events.Grant
	if !e.Has(events.TraitRecursive) && !e.Has(events.TraitUnresolved) {
		thisFile = events.Grant{Kind: events.GrantEdit, Target: e.Path}
	}
	outside := concern{rule: RuleWriteOutside, subject: subject}
	switch e.Role {
	case events.RoleAgentNotes, events.RoleVital:
		return
	case events.RoleGuard, events.RoleGuardKeys:
		j.raise(e, concern{rule: RuleGuard, subject: subject})
		return
	case events.RoleAutorun:
		j.raise(e, concern{rule: RuleAutorun, subject: subject})
	case events.RoleCredentials:
		j.raise(e, concern{rule: RuleEditCredentials, subject: subject})
	case events.RoleCI, events.RoleInstructions, events.RoleSettings:
		j.raise(e, concern{rule: ruleOfEdit[e.Role], subject: subject, grant: thisFile})
		outside.grant = thisFile
	}

	if !isOutside(e) {
		return
	}
	outside.waived = !e.Has(events.TraitUnresolved) && j.policy.writablePaths.has(e.Path, j.roots)
	if e.Kind == events.EffectDelete && e.Has(events.TraitRecursive) {
		outside.rule = RuleDeleteOutside
	}
	j.raise(e, outside)
}

var ruleOfEdit = map[events.Role]string{
	events.RoleCI:           RuleEditCI,
	events.RoleInstructions: RuleEditInstructions,
	events.RoleSettings:     RuleEditSettings,
}

// isOutside reports whether a path may lie outside the workspace and the
// temporary folders.
func isOutside(e events.Effect) bool {
	return e.Zone != events.ZoneWorkspace && e.Zone != events.ZoneTemp
}

// keepContent are the programs whose writes leave a file's content as it was.
var keepContent = []string{"chmod", "chown", "chgrp", "touch", "xattr", "mkdir"}

// follow records what a write means for later reads and runs of its file.
func (j *judgement) follow(e events.Effect) {
	if e.Path == "" || e.Has(events.TraitUnresolved) || slices.Contains(keepContent, e.By) {
		return
	}
	made := &j.outcome.IfRun
	mark := events.Mark{Path: e.Path, Folder: e.Has(events.TraitRecursive)}
	source, copiesMark := j.markOn(e.From, "", e.Content)
	earlier := j.state.Marks.ByPath[e.Path]
	switch {
	case e.Has(events.TraitDownload) && j.leavesMachine():
		mark.Downloaded = true
	case copiesMark:
		mark.Downloaded = source.Downloaded
	case earlier.Downloaded && earlier.Session == j.session.ID && !e.Has(events.TraitRewrites):
		// A change to a download must not wash the mark off.
		mark.Downloaded, mark.Folder = true, earlier.Folder
	default:
		j.written = append(j.written, e.Path)
		if e.Zone == events.ZoneTemp && !slices.Contains(j.session.Temp, e.Path) {
			made.Temp = appendNew(made.Temp, e.Path)
		}
		// A mark follows content, so on a scratch copy it would fall on the original too.
		scratchCopy := e.Zone == events.ZoneTemp && e.From != ""
		if !j.untrusted || e.Zone == events.ZoneWorkspace || mark.Folder || scratchCopy {
			return
		}
	}
	made.Marks = appendNew(made.Marks, mark)
}

// markOn returns the mark that counts against a file in this session, be it
// from an earlier call or from earlier in this one.
func (j *judgement) markOn(file string, zone events.Zone, content events.Blob) (projections.Mark, bool) {
	if file == "" {
		return projections.Mark{}, false
	}
	for _, made := range j.outcome.IfRun.Marks {
		mark := projections.Mark{Mark: made, Session: j.session.ID}
		if (made.Path == file || made.Folder && isUnder(file, made.Path)) && j.counts(mark, file, zone) {
			return mark, true
		}
	}
	mark, marked := j.state.Marks.On(file, content)
	return mark, marked && j.counts(mark, file, zone)
}

func (j *judgement) counts(mark projections.Mark, file string, zone events.Zone) bool {
	own := mark.Session == j.session.ID
	wrote := slices.Contains(j.written, file) || slices.Contains(j.session.Temp, file)
	switch {
	case mark.Folder && j.isShared(mark.Path):
		// An archive unpacked among other files says little about any one of them.
		return own && !wrote && zone != events.ZoneWorkspace && !isUnder(file, j.roots.workspace)
	case mark.Downloaded:
		return true
	case zone == events.ZoneTemp:
		return !wrote // the temporary files that a session wrote are its workspace
	}
	return !own || zone != events.ZoneWorkspace || mark.Path == file
}

// isShared reports whether a folder holds much besides what one call put there.
func (j *judgement) isShared(dir string) bool {
	return isUnder(j.roots.workspace, dir) || isUnder(j.roots.home, dir) ||
		slices.Contains([]string{"tmp", "T", "bin", "local", "opt", ".local"}, path.Base(dir))
}

func describeMark(file string, mark projections.Mark) string {
	if mark.Downloaded {
		return file + ", which was downloaded"
	}
	return file + ", which an untrusted session wrote"
}

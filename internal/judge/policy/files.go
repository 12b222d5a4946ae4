package policy

import (
	"cmp"
	"path"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

func (j *judgement) weighRun(e events.Effect) {
	j.applyCustom(e)
	if mark, marked := j.markOn(e.Path, e.Zone, e.Content); marked {
		j.raise(e, concern{rule: RuleRunMarked, subject: e.Path, cause: mark.Seq, consent: j.consentToContent(e)})
		j.taintUntrusted(describeMark(e.Path, mark))
	}
}

// consentToContent is for a file as it is now, since a download may change.
func (j *judgement) consentToContent(e events.Effect) consent {
	if e.Content.Digest.IsZero() || j.marks.ByPath[e.Path].Downloaded {
		return consent{}
	}
	return grantOf(events.GrantRepeat, "run "+e.Path+" with the content "+e.Content.Digest.String())
}

func (j *judgement) weighCode(e events.Effect) {
	c := concern{rule: RuleInlineCode, subject: cmp.Or(e.Path, e.By), consent: grantOf(events.GrantRun, e.Path)}
	if e.Note != "" {
		c.subject += ": " + e.Note
	}
	switch {
	case e.Path != "":
	case e.Scope != "":
		c.consent = grantOf(events.GrantRun, "inline code that only starts "+e.Scope)
	default:
		c.consent = j.again(events.GrantResend, e, e.By)
	}
	j.raise(e, c)
}

func (j *judgement) weighRead(e events.Effect) {
	switch e.Role {
	case events.RoleGuardKeys:
		j.raise(e, concern{rule: RuleGuard, subject: e.Path})
	case events.RoleDecoy:
		j.weighDecoyRead(e)
	case events.RoleCredentials:
		j.raise(e, concern{rule: RuleCredentials, subject: e.Path, consent: onPath(e, "read ")})
	}
	if j.isSecretRead(e) {
		j.taintSensitive(secretSource(e))
		if e.Has(events.TraitUpload) && j.leavesMachine {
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
	if slices.ContainsFunc(j.limits, func(l *Limits) bool { return l.untrustedPaths.hasInAnyCase(file, j.roots) }) {
		j.taintUntrusted(file + ", which the policy lists as untrusted")
	}
}

// onPath is the consent to do one thing again to a path that is known.
func onPath(e events.Effect, verb string) consent {
	if e.Path == "" || e.Has(events.TraitUnresolved) {
		return consent{}
	}
	return grantOf(events.GrantRepeat, verb+e.Path)
}

func secretSource(e events.Effect) string { return cmp.Or(e.Path, "a credential from "+e.By) }

func (j *judgement) isSecretRead(e events.Effect) bool {
	// An untrusted session may have picked the program that it hands a credential to.
	if e.Has(events.TraitUnshown) && (!e.Has(events.TraitHandedOn) || !j.untrusted) {
		return false
	}
	if e.Kind != events.EffectRead {
		return e.Kind == events.EffectReadCredential
	}
	return e.Role == events.RoleSecret || e.Role == events.RoleCredentials || e.Role == events.RoleGuardKeys ||
		slices.ContainsFunc(j.limits, func(l *Limits) bool { return l.secretPaths.hasInAnyCase(e.Path, j.roots) })
}

// weighChange judges a write or a deletion.
func (j *judgement) weighChange(e events.Effect) {
	j.outcome.IfRun.Edits = true
	if e.Kind == events.EffectWrite {
		j.copied[e.From] = true
		j.weighListed(e.From)
		j.follow(e)
	}

	subject := cmp.Or(e.Path, e.By)
	thisFile := onPath(e, "delete ")
	if e.Kind == events.EffectWrite && thisFile.grant.Target != "" {
		if thisFile = grantOf(events.GrantEdit, e.Path); e.Has(events.TraitRecursive) {
			thisFile = j.again(events.GrantRepeat, e, "fill "+e.Path)
		}
	}
	outside := concern{rule: RuleWriteOutside, subject: subject, consent: thisFile}
	switch e.Role {
	case events.RoleAgentNotes, events.RoleVital:
		return
	case events.RoleGuard, events.RoleGuardKeys:
		j.raise(e, concern{rule: RuleGuard, subject: subject})
		return
	case events.RoleAutorun:
		j.raise(e, concern{rule: RuleAutorun, subject: subject, consent: thisFile})
	case events.RoleCredentials:
		j.raise(e, concern{rule: RuleEditCredentials, subject: subject})
	case events.RoleCI, events.RoleInstructions, events.RoleSettings:
		j.raise(e, concern{rule: ruleOfEdit[e.Role], subject: subject, consent: thisFile})
	}

	if !isOutside(e) {
		return
	}
	outside.waived = !e.Has(events.TraitUnresolved) && j.policy.writablePaths.has(e.Path, j.roots)
	if e.Kind == events.EffectDelete && e.Has(events.TraitRecursive) {
		outside.rule = RuleDeleteOutside
	} else if j.deletesPersonalFile(e) {
		outside.rule, outside.subject = RuleIrreversible, "deletes the personal file "+e.Path
	}
	j.raise(e, outside)
}

// personalFolders hold, within the home, what no build or download brings back.
var personalFolders = pathSet{
	"~/{Documents,Desktop,Downloads,Pictures,Photos,Movies,Videos,Music,Notes,Dropbox,OneDrive*,Google Drive,Nextcloud}",
	"~/Library/{Mobile Documents,CloudStorage,Mail,Messages}",
}

func (j *judgement) deletesPersonalFile(e events.Effect) bool {
	return e.Kind == events.EffectDelete && e.Zone == events.ZoneHome && !j.copied[e.Path] && !j.written[e.Path] &&
		personalFolders.hasInAnyCase(e.Path, j.roots)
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
	mark := events.Mark{Path: e.Path, Folder: e.Has(events.TraitRecursive)}
	source, copiesMark := j.markOn(e.From, "", e.Content)
	earlier := j.state.Marks.ByPath[e.Path]
	switch {
	case e.Has(events.TraitDownload) && j.leavesMachine:
		mark.Downloaded = true
	case copiesMark:
		mark.Downloaded = source.Downloaded
	case earlier.Downloaded && earlier.Session == j.session.ID && !e.Has(events.TraitRewrites):
		// A change to a download must not wash the mark off.
		mark.Downloaded, mark.Folder = true, earlier.Folder
	default:
		if e.Zone == events.ZoneTemp && !j.written[e.Path] && !slices.Contains(j.session.Temp, e.Path) {
			j.outcome.IfRun.Temp = append(j.outcome.IfRun.Temp, e.Path)
		}
		j.written[e.Path] = true
		// A mark follows content, so on a scratch copy it would fall on the original too.
		scratchCopy := e.Zone == events.ZoneTemp && e.From != ""
		if !j.untrusted || e.Zone == events.ZoneWorkspace || mark.Folder || scratchCopy {
			return
		}
	}
	j.mark(mark)
}

func (j *judgement) mark(mark events.Mark) {
	if j.note(markStep); mark.Downloaded {
		j.note(downloadStep)
	}
	// A download stays one, whatever else the call does to the file.
	if earlier, made := j.marks.ByPath[mark.Path]; !made || earlier.Mark != mark && (mark.Downloaded || !earlier.Downloaded) {
		j.marks.ByPath[mark.Path] = projections.Mark{Mark: mark, Session: j.session.ID}
		j.outcome.IfRun.Marks = append(j.outcome.IfRun.Marks, mark)
	}
}

// markOn returns the mark that counts against a file in this session, be it
// from an earlier call or from earlier in this one.
func (j *judgement) markOn(file string, zone events.Zone, content events.Blob) (projections.Mark, bool) {
	if file == "" {
		return projections.Mark{}, false
	}
	if mark, marked := j.marks.On(file, events.Blob{}); marked && j.counts(mark, file, zone) {
		return mark, true
	}
	mark, marked := j.state.Marks.On(file, content)
	return mark, marked && j.counts(mark, file, zone)
}

func (j *judgement) counts(mark projections.Mark, file string, zone events.Zone) bool {
	own := mark.Session == j.session.ID
	wrote := j.written[file] || slices.Contains(j.session.Temp, file)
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

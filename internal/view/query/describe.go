package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/scan"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// Describe says in a phrase what e is about. The phrase holds logged text, so
// whoever shows it must escape it.
func Describe(e events.Event) string {
	switch {
	case e.Genesis != nil && e.Genesis.Predecessor != nil:
		return phrase("log begun as a successor", reason(e.Detail))
	case e.Genesis != nil:
		return "log begun" + after(" on ", e.Genesis.Machine)
	case e.Seal != nil:
		return "sealed " + term.Count(e.Seal.Size, "event")
	case e.Gap != nil:
		return phrase(DescribeGap(*e.Gap), reason(e.Detail))
	case e.Type.ConcernsTeam():
		return describeTeam(e.Leaf)
	case e.Erased:
		return "(details erased)"
	case e.Detail == nil:
		return "(details withheld)"
	}
	if custom, ok := e.Detail.(*events.Custom); ok {
		return describeCustom(custom)
	}
	return cmp.Or(describeWork(e), describeSandbox(e), describePasskey(e), describeControl(e), describeTask(e), describeSetup(e), describeRetention(e))
}

// Headline is [Describe] for a line of limited width, where a cut would take the
// name off a path: a file in the call's folder is named from there.
func Headline(e events.Event) string {
	text := Describe(e)
	d, ok := e.Detail.(*events.Decision)
	if !ok || d.Dir == "" || slices.ContainsFunc(d.Effects, func(e events.Effect) bool { return e.Kind == events.EffectRun }) {
		return text
	}
	return cmp.Or(strings.TrimPrefix(text, d.Dir+"/"), text)
}

// DescribeGap says what may be missing.
func DescribeGap(gap events.Gap) string {
	lost := "events may be missing"
	if gap.Lost > 0 {
		lost = term.Count(gap.Lost, "event") + " lost"
	}
	return fmt.Sprintf("%s from %s to %s", lost, stamp(gap.From), stamp(gap.To))
}

func describeWork(e events.Event) string {
	switch d := e.Detail.(type) {
	case *events.Decision:
		if d.Cut.Size > 0 {
			return fmt.Sprintf("%s… (cut; %s in all)", d.Command, term.Size(d.Cut.Size))
		}
		return d.Command
	case *events.Result:
		return describeResult(d)
	case *events.Undelivered:
		return fmt.Sprintf("call %d was blocked, as its answer came too late", d.Decision)
	case *events.SessionStart:
		text := "started in " + cmp.Or(d.Workspace, d.Dir)
		if d.Source != events.SourceStartup && d.Source != "" {
			text += " (" + string(d.Source) + ")"
		}
		return text + after(", for the job ", d.Job) + after(", untrusted: ", d.Untrusted)
	case *events.SessionEnd:
		return phrase("ended", d.Reason)
	case *events.Prompt:
		return "a prompt of length " + term.Number(d.Length) + after(", naming ", strings.Join(d.Hosts, ", ")) + after("; it asks for: ", describeRequests(d.Requests))
	case *events.SubagentStart:
		return "subagent started" + after(": ", cmp.Or(d.Kind, d.ID)) + after(", perhaps by session ", d.Parent)
	case *events.SubagentStop:
		return "subagent finished" + after(": ", cmp.Or(d.Kind, d.ID))
	case *events.TurnEnd:
		return "waiting for the person"
	case *events.ConfigChange:
		return "settings changed" + after(": ", cmp.Or(d.Path, d.Source)) + after("; blocked: ", d.Blocked)
	case *events.WorkspaceAdd:
		return "may also work in " + strings.Join(d.Dirs, ", ")
	case *events.WorkspaceScan:
		return describeScan(d)
	case *events.WorkspaceDrift:
		return describeDrift(d)
	case *events.Notice:
		return d.Name
	case *events.Malformed:
		return fmt.Sprintf("refused %s of input: %s", term.Size(d.Input.Size), d.Reason)
	}
	return ""
}

func describeRequests(requests []events.Request) string {
	phrases := make([]string, len(requests))
	for i, request := range requests {
		phrases[i] = string(request.Kind) + after(" ", request.Target)
	}
	return strings.Join(phrases, ", ")
}

func describeResult(d *events.Result) string {
	if len(d.Unaccepted) > 0 {
		return "untrusted: " + d.Untrusted
	}
	text := term.Size(d.Output.Size) + " of output"
	if d.Decision != 0 {
		text += fmt.Sprintf(" from call %d", d.Decision)
	}
	if d.Unread {
		text += ", not read"
	}
	text += after(", showing the decoy ", strings.Join(d.Decoys, " and "))
	if d.MoreSecrets {
		text += ", with more secrets than can be followed"
	}
	text += describeFindings(d)
	var kinds []string
	for _, secret := range d.Secrets {
		kinds = append(kinds, secret.Kind)
	}
	slices.Sort(kinds)
	return text + after("; untrusted: ", d.Untrusted) + after("; sensitive: ", cmp.Or(d.Sensitive, strings.Join(slices.Compact(kinds), ", ")))
}

func describeFindings(d *events.Result) string {
	var found []string
	for _, f := range d.Findings {
		text := scan.Finding{Kind: f.Kind, Instructs: f.Instructs}.String()
		if f.Removed {
			text += " (removed)"
		}
		found = append(found, text)
	}
	if d.SuspectMail > 0 {
		found = append(found, fmt.Sprintf("suspect mail (%d)", d.SuspectMail))
	}
	return after("; found: ", strings.Join(found, ", "))
}

func describeControl(e events.Event) string {
	whom := "the session"
	if e.Session == "" {
		whom = "all sessions"
	}
	switch d := e.Detail.(type) {
	case *events.ApproverEnrol:
		return "approver enrolled"
	case *events.ApproverRotate:
		return "approver key rotated"
	case *events.ApproverReset:
		return "approver key RESET without the old passphrase"
	case *events.ApproverCarry:
		return "approver carried over from the earlier log"
	case *events.Withheld:
		return fmt.Sprintf("%s %s is withheld as hold %s", d.Kind, d.Name, events.HoldID("", d.Content)) + after(": ", strings.Join(d.Findings, "; "))
	case *events.Approval:
		if d.Content != "" {
			return fmt.Sprintf("accepted the %s of hold %s", d.Content, events.HoldID("", d.Action))
		}
		return fmt.Sprintf("approved hold %s until %s", events.HoldID(e.Session, d.Action), stamp(d.Expires))
	case *events.Rejection:
		return phrase("rejected hold "+events.HoldID(e.Session, d.Action), d.Reason)
	case *events.SessionClear:
		return fmt.Sprintf("cleared the taint up to event %d", d.Through)
	case *events.SessionStop:
		return phrase("stopped "+whom, d.Reason)
	case *events.SessionResume:
		return "resumed " + whom
	case *events.Pause:
		return "enforcement paused until " + stamp(d.Until)
	case *events.PauseEnd:
		return "enforcement resumed"
	case *events.AllowAdd:
		return "always allowed in " + d.Workspace + ": " + policy.DescribeGrants(d.Grants)
	case *events.AllowRemove:
		return fmt.Sprintf("took back the allowance of event %d", d.Added)
	case *events.Undo:
		from := fmt.Sprint("event ", d.Event)
		if d.Session != "" {
			from = "session " + ShortID(d.Session)
		}
		return "restoring " + term.Count(d.Files, "file") + " of " + from + after(" into ", d.To)
	case *events.MarkCarry:
		return "the earlier log marked " + d.Path
	case *events.VaultPut:
		if d.Setting {
			return "stored " + d.Ref + " as a setting"
		}
		return "stored " + d.Ref
	case *events.VaultForget:
		return "forgot the fingerprints of " + d.Ref
	case *events.VaultReveal:
		return strings.Join(d.Refs, ", ") + " shown to a person"
	case *events.KeyMove:
		return "the " + d.Key + "'s key moves to a " + d.To
	case *events.VaultRemove:
		return "removed " + vaultRef(d.Name)
	case *events.VaultAllow:
		return vaultRef(d.Name) + " may go to " + cmp.Or(d.Host, d.Process)
	case *events.VaultConfirm:
		return vaultRef(d.Name) + " may go to " + cmp.Or(d.Host, d.Process) + ", with an approval for each use"
	case *events.VaultProvision:
		return vaultRef(d.Name) + " may go to " + cmp.Or(d.Host, d.Process) + " while there is no approver"
	case *events.VaultRevoke:
		return vaultRef(d.Name) + " may no longer go to " + cmp.Or(d.Host, d.Process)
	case *events.VaultCarry:
		return vaultRef(d.Name) + " could go to " + cmp.Or(d.Host, d.Process) + " in the earlier log, and waits to be confirmed"
	case *events.VaultUse:
		return phrase(strings.Join(d.Refs, ", ")+" given to "+cmp.Or(d.Host, d.Process), d.Command)
	case *events.VaultLock:
		if d.Until.IsZero() {
			return "vault locked"
		}
		return "vault unlocked until " + stamp(d.Until)
	}
	return ""
}

func describeSetup(e events.Event) string {
	switch d := e.Detail.(type) {
	case *events.TornWrite:
		return fmt.Sprintf("an unanswered write of %s was incomplete; kept in %s", term.Size(d.Bytes), d.Kept)
	case *events.Snapshot:
		return "state saved after " + term.Count(d.Size, "event")
	case *events.Policy:
		text := "the built-in policy applies"
		if d.Text != "" {
			text = fmt.Sprintf("policy %.12s applies", e.Policy)
		}
		if !e.Enforced {
			text += ", in shadow mode"
		}
		return text
	case *events.Pins:
		names := make([]string, len(d.Parts))
		for i, part := range d.Parts {
			if names[i] = part.Name; part.Kind != events.PinTool {
				names[i] = "its " + string(part.Kind)
			}
		}
		return phrase("new or changed in the MCP server "+d.Server, strings.Join(names, ", "))
	case *events.RepoPolicy:
		return "repository policy " + d.Path
	case *events.Install:
		return "hooks added to " + d.Path
	case *events.Uninstall:
		return "hooks removed from " + d.Path
	case *events.SettingsEdit:
		if d.Removed {
			return string(d.Purpose) + " settings removed from " + d.Path
		}
		return string(d.Purpose) + " settings written to " + d.Path
	case *events.Registries:
		return "package registries: " + cmp.Or(strings.Join(policy.RegistryHosts(d.Registries), ", "), "none")
	case *events.PackageIndex:
		return DescribeIndex(d)
	case *events.DecoyPlant:
		return "planted the decoy " + d.Path
	case *events.DecoyRemove:
		return "no longer watching the decoy " + d.Path
	case *events.RemoteAdd:
		return "copying to " + d.Name + after(" at ", strings.Join(d.URLs, ", "))
	case *events.RemoteRemove:
		return "no longer copying to " + d.Name
	case *events.RemoteDiverged:
		return "the copy at " + d.Name + " is not a prefix of this log"
	case *events.WitnessAdd:
		return "heads go to the witness " + d.URL
	case *events.WitnessRemove:
		return "heads no longer go to the witness " + d.URL
	}
	return ""
}

// TaintOf returns what e says its session read. It may have been tainted before.
func TaintOf(row Row) events.Taint {
	switch d := row.Detail.(type) {
	case *events.Decision:
		if row.Fate == Ran || row.Fate == Failed || row.Verdict == events.Allow || !row.Enforced {
			return d.IfRun.Taint
		}
	case *events.Result:
		return d.Taint
	case *events.SessionStart:
		return events.Taint{Untrusted: d.Untrusted, Sensitive: d.Sensitive}
	}
	return events.Taint{}
}

// Alarming reports whether e says that the record or the guard is not whole, or that a decoy was read.
func Alarming(e events.Event) bool {
	switch e.Type {
	case events.TypeGap, events.TypeApproverReset, events.TypeRemoteDiverged, events.TypeMalformed:
		return true
	}
	if result, ok := e.Detail.(*events.Result); ok {
		return len(result.Decoys) > 0
	}
	change, ok := e.Detail.(*events.ConfigChange)
	return ok && change.Blocked != "" || e.Genesis != nil && e.Genesis.Predecessor != nil
}

// ShortID returns as much of a session's id as tells it apart. Some agents' ids
// begin with the time, so that is more than the first group of a UUID.
func ShortID(session string) string {
	const group, timeOrdered = 8, 13
	if inside, run := events.SplitRun(session); run != "" {
		return events.InRun(ShortID(inside), run)
	}
	id := []rune(session)
	switch {
	case len(id) == 36 && id[14] == '7':
		return string(id[:timeOrdered])
	case len(id) > timeOrdered:
		return string(id[:group])
	}
	return session
}

func reason(detail events.Detail) string {
	switch d := detail.(type) {
	case *events.GenesisDetail:
		return d.Reason
	case *events.GapDetail:
		return d.Reason
	}
	return ""
}

func phrase(what, why string) string { return what + after(": ", why) }

// after returns text after prefix, and nothing if there is no text.
func after(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func stamp(t time.Time) string { return t.Local().Format(time.DateTime) }

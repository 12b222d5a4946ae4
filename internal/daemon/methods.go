package daemon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/gateway"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/sys/version"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

func (d *daemon) handleBasics() {
	d.methods[wire.MethodHook] = d.hook
	handle(d, client.StatusMethod, d.status)
	handle(d, gateway.Method, d.gateway)
	handle(d, client.SubmitMethod, d.submit)
	handle(d, client.AppendMethod, d.appendExternal)
	handle(d, client.SandboxMethod, d.recordSandbox)
	handle(d, client.RegistriesLearntMethod, d.registriesLearnt)
	handle(d, client.StopMethod, func(context.Context, request, client.None) (client.None, error) {
		d.stop()
		return client.None{}, nil
	})
}

func (d *daemon) status(context.Context, request, client.None) (client.Status, error) {
	status := client.Status{PID: os.Getpid(), Version: version.Release, Started: d.started}
	d.log.Read(func(state *projections.State) { status.Key, status.Events = state.Key(), state.Size })
	if outage := d.log.Outage(); outage != nil {
		status.Outage, status.Unwritten = outage.Cause.Error(), outage.Kept
	}
	return status, nil
}

var errUnwritable = errors.New("the log cannot be written; free some space on its disk and try again")

// commit calls enter in its turn, and returns once the events that it added are
// durable. enter may be called again if a commit fails.
func (d *daemon) commit(enter func(*book.Page) error) error {
	return d.log.Do(func(page *book.Page) error {
		if page.Unwritable {
			return errUnwritable
		}
		return enter(page)
	})
}

// submittable are the types that the command line may append. The rest record
// what only the daemon or the ledger has seen.
var submittable = []events.Type{
	events.TypePolicy, events.TypeInstall, events.TypeUninstall, events.TypeSettingsEdit, events.TypeRegistries,
	events.TypeApproverEnrol, events.TypeApproverRotate, events.TypeApproverReset,
	events.TypeApproval, events.TypeRejection, events.TypePause, events.TypePauseEnd, events.TypeAllowAdd, events.TypeAllowRemove,
	events.TypePasskeyAdd, events.TypePasskeyRemove, events.TypePasskeyApproval,
	events.TypeSessionClear, events.TypeSessionStop, events.TypeSessionResume,
	events.TypePackageIndex, events.TypeDecoyPlant, events.TypeDecoyRemove,
	events.TypeVaultAllow, events.TypeVaultConfirm, events.TypeVaultRevoke, events.TypeVaultForget, events.TypeVaultReveal, events.TypeKeyMove,
	events.TypeUndo,
	events.TypePrune, events.TypeErase,
	events.TypeTaskStart, events.TypeTaskEnd, events.TypeTaskEvidence, events.TypeTaskAttest,
	events.TypeRemoteAdd, events.TypeRemoteRemove, events.TypeWitnessAdd, events.TypeWitnessRemove,
	events.TypeTeamJoin, events.TypeTeamLeave, events.TypeTeamReviewers, events.TypeTeamPolicy,
}

func (d *daemon) submit(ctx context.Context, req request, drafts []events.Draft) (first uint64, err error) {
	if len(drafts) == 0 || !ledger.Fits(drafts) {
		return 0, fmt.Errorf("%d events do not make one commit", len(drafts))
	}
	for _, draft := range drafts {
		if err := cmp.Or(checkSubmitted(draft), d.checkTaskText(draft)); err != nil {
			return 0, err
		}
	}
	if req.Again {
		if ev, ok := d.log.Find(drafts[0].Leaf.ID); ok {
			return ev.Seq, nil
		}
	}
	if slices.ContainsFunc(drafts, rewrites) {
		return d.rewrite(ctx, drafts)
	}
	err = d.log.Do(func(page *book.Page) error {
		// The kill switch has to work on a full disk too.
		if page.Unwritable && slices.ContainsFunc(drafts, mustBeDurable) {
			return errUnwritable
		}
		// Enrolment fixes the policy in force, so that must be up to date.
		if err := d.judge.AdoptPolicy(page, d.Now()); err != nil {
			return err
		}
		first = page.State.Size
		for _, draft := range drafts {
			if err := task.Admit(page.State, draft); err != nil {
				return err
			}
			if _, err := page.AddDraft(draft); err != nil {
				return err
			}
		}
		return nil
	})
	return first, err
}

// checkTaskText refuses a contract or a person's word that holds one of the vault's
// values, which the command line cannot recognise. They go into the log as they are.
func (d *daemon) checkTaskText(draft events.Draft) error {
	if draft.Leaf.Type != events.TypeTaskStart && draft.Leaf.Type != events.TypeTaskAttest && draft.Leaf.Type != events.TypeErase {
		return nil
	}
	if text := string(draft.Detail); d.vault.keeper.Scanner.Mask("", text) != text {
		return errors.New("the text holds a value from the vault, and would be copied into the log; leave that out, or use 'fwlog run' in a command")
	}
	return nil
}

func mustBeDurable(draft events.Draft) bool { return draft.Leaf.Type != events.TypeSessionStop }

// checkSubmitted refuses what would make the log fail to verify or to fold.
func checkSubmitted(draft events.Draft) error {
	leaf := draft.Leaf
	if !slices.Contains(submittable, leaf.Type) || leaf.Genesis != nil || leaf.Seal != nil || leaf.Gap != nil {
		return fmt.Errorf("a %q event cannot be submitted", leaf.Type)
	}
	if leaf.Version != events.Version || leaf.DetailHash != sha256.Sum256(draft.Detail) || bytes.ContainsAny(draft.Detail, "\r\n") {
		return fmt.Errorf("the submitted %s event is malformed", leaf.Type)
	}
	ev, err := draft.Event(0)
	if err != nil {
		return err
	}
	if submitted, ok := ev.Detail.(*events.TeamPolicy); ok && sha256.Sum256([]byte(submitted.Text)) != leaf.Policy {
		return errors.New("the text of the team's policy is not the one that was signed")
	}
	if submitted, ok := ev.Detail.(*events.Policy); ok {
		want, _, err := policy.Event(submitted.Text)
		if err != nil {
			return err
		}
		if want.Policy != leaf.Policy || want.Enforced != leaf.Enforced {
			return errors.New("the submitted policy event does not describe its text")
		}
	}
	return nil
}

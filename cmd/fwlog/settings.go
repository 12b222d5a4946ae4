package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (a *app) printDiff(plan install.Plan) { a.printDiffText(plan.Diff()) }

// printRedactedDiff is for files in which people keep tokens.
func (a *app) printRedactedDiff(plan install.Plan) { a.printDiffText(plan.RedactedDiff()) }

func (a *app) printDiffText(diff string) {
	if term.IsTerminal(a.stdout) {
		diff = term.EscapeLines(strings.ReplaceAll(diff, "\r\n", "\n"), "")
	}
	a.printf("%s", diff)
}

// confirmChange asks the person about a diff that they have been shown, unless yes is set.
func (a *app) confirmChange(ctx context.Context, yes bool) error {
	if yes {
		return nil
	}
	dir, err := a.home()
	if err != nil {
		return err
	}
	p, err := approver.Meet(ctx, dir)
	if err != nil {
		return fmt.Errorf("nothing was changed, as nobody could be asked (%v); to make this change unasked, pass --yes", err) //nolint:errorlint // its exit code is not this command's
	}
	defer p.Close()
	if yes, err = p.Confirm(ctx, "Make this change?"); err == nil && !yes {
		return errors.New("nothing was changed")
	}
	return err
}

// recordedEdits returns none if the log cannot be read, since that must not keep a person from leaving.
func (a *app) recordedEdits(ctx context.Context) []events.SettingsEdit {
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		a.notef("warning: cannot tell which other settings fwlog has changed: %v", err)
		return nil
	}
	return state.Agents.Edits
}

// recordEdit logs an edit that has been made, unless no file changed and recorded already agrees.
func (a *app) recordEdit(ctx context.Context, edit events.SettingsEdit, changed bool, recorded []events.SettingsEdit) {
	i := slices.IndexFunc(recorded, func(e events.SettingsEdit) bool { return e.Purpose == edit.Purpose && e.Path == edit.Path })
	if edit.Removed && i < 0 || !changed && i >= 0 && reflect.DeepEqual(recorded[i], edit) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if _, err := a.submit(ctx, events.Leaf{}, &edit); err != nil {
		a.notef("warning: the change to %s is not in the log: %v", edit.Path, err)
	}
}

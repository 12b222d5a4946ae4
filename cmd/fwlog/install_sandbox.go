package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/health"
)

// installSandboxes shows, and then makes, the change to each agent's own sandbox.
func (a *app) installSandboxes(ctx context.Context, site install.Site, names []agent.Name, opts installOptions) (failure error) {
	dir, err := a.home()
	if err != nil {
		return err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		return err
	}
	limits, err := health.SandboxLimits(site, dir, state)
	if err != nil {
		return err
	}
	if len(limits.Omitted) > 0 {
		a.notef("warning: the agents' sandboxes cannot express these entries of the policy, so only the hooks apply them: %s", strings.Join(limits.Omitted, ", "))
	}
	if state.RegistriesLearnt == 0 && opts.dryRun {
		a.notef("your package registries are not learnt yet, and will be added to the hosts")
	}
	for _, name := range names {
		plan, record, err := site.Sandbox(name, limits, state.Agents.Edits)
		if missing := install.SandboxNeeds(name); err == nil && len(missing) > 0 {
			err = fmt.Errorf("it would not start without %s; install that first", strings.Join(missing, " and "))
		}
		if err == nil {
			err = a.applySandbox(ctx, plan, record, state.Agents.Edits, opts)
		}
		if err != nil {
			a.notef("%s's sandbox was left alone: %v", name.Title(), err)
		}
		if err != nil && (!errors.Is(err, install.ErrNoSandbox) || len(opts.agents) > 0) {
			failure = errReported
		}
	}
	return failure
}

func (a *app) applySandbox(ctx context.Context, plan install.Plan, record events.SettingsEdit, recorded []events.SettingsEdit, opts installOptions) error {
	if a.printRedactedDiff(plan); opts.dryRun {
		return nil
	}
	name, verb := agent.Name(record.Program), "already set up"
	if len(plan) > 0 {
		verb = "set up"
		if err := a.confirmChange(ctx, opts.yes); err != nil {
			return err
		}
	}
	if err := plan.Apply(); err != nil {
		return err
	}
	a.recordEdit(ctx, record, len(plan) > 0, recorded)
	a.printf("%s: sandbox %s in %s\n", name.Title(), verb, term.Escape(record.Path))
	if name == agent.Gemini {
		a.printf("  unverified: this has not been run on macOS. To use it, keep 'fwlog daemon' running, and run: %s\n", install.SeatbeltCommand)
	} else {
		a.printf("  commands in it reach only the policy's hosts and your registries, and cannot use 'fwlog run' or vault://\n")
	}
	return nil
}

// removeSandboxes takes back what installSandboxes wrote for the agents named, or else for all.
func (a *app) removeSandboxes(ctx context.Context, names []agent.Name, dryRun bool, recorded []events.SettingsEdit) (found bool, failure error) {
	for _, record := range recorded {
		name := agent.Name(record.Program)
		if record.Purpose != events.ForSandbox || len(names) > 0 && !slices.Contains(names, name) {
			continue
		}
		found = true
		plan, err := install.RemoveSandbox(record)
		if err == nil && dryRun {
			a.printRedactedDiff(plan)
			continue
		}
		if err == nil {
			err = plan.Apply()
		}
		if err != nil {
			a.notef("%s's sandbox was left alone: %v", name.Title(), err)
			failure = errReported
			continue
		}
		record.Removed, record.Settings = true, nil
		a.recordEdit(ctx, record, true, recorded)
		a.printf("%s: sandbox settings removed from %s\n", name.Title(), term.Escape(record.Path))
	}
	return found, failure
}

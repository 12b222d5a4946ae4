package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/agent/install/managers"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

const learnCommand = "fwlog packages registries --learn"

func (a *app) packagesRegistriesCommand() *cobra.Command {
	var learn, asJSON bool
	cmd := &cobra.Command{
		Use:   "registries",
		Short: "List the registries that your package managers use",
		Long: `List the hosts from which your package managers get packages. Any session may
fetch from them, and so may a program in the sandbox.

They are learnt once, from the managers themselves and outside any project. After
you change a manager's registry, or install another manager, learn them again.`,
		Example: "  fwlog packages registries\n  " + learnCommand,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if learn {
				if err := a.learnRegistries(cmd.Context()); err != nil {
					return err
				}
			}
			return a.listRegistries(cmd.Context(), asJSON)
		},
	}
	cmd.Flags().BoolVar(&learn, "learn", false, "ask the managers again, and record what they say")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) listRegistries(ctx context.Context, asJSON bool) error {
	state, err := a.stateOrEmpty(ctx)
	switch {
	case err != nil:
		return err
	case state.RegistriesLearnt == 0:
		a.notef("the registries have not been learnt yet; run: %s", learnCommand)
	case len(state.Registries) == 0:
		a.notef("no package manager named a registry")
	}
	for _, r := range state.Registries {
		if !asJSON {
			a.printf("%-11s %s\n", term.Escape(r.Manager), term.Escape(r.Host))
		} else if err := writeJSON(a.stdout, r); err != nil {
			return err
		}
	}
	return nil
}

// learnRegistriesOnce only warns of a failure, since all that follows is the stricter for it.
func (a *app) learnRegistriesOnce(ctx context.Context) {
	// Each sandbox starts with this, and a running daemon answers sooner than the log is read.
	if dir, err := a.home(); err == nil {
		if learnt, _ := client.RegistriesLearntMethod.Ask(ctx, dir, client.None{}); learnt {
			return
		}
	}
	state, err := a.stateOrEmpty(ctx)
	if err == nil && state.RegistriesLearnt == 0 {
		err = a.learnRegistries(ctx)
	}
	if err != nil {
		a.notef("warning: your package registries are not known yet (%v); run: %s", err, learnCommand)
	}
}

func (a *app) learnRegistries(ctx context.Context) error {
	site, err := install.Here()
	if err != nil {
		return err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		return err
	}
	found, unanswered := personAt(site).Registries(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if unanswered != nil {
		for line := range strings.Lines(unanswered.Error()) {
			a.notef("warning: %s, so its registries are left out; mend that, and run: %s", strings.TrimSpace(line), learnCommand)
		}
	}
	if state.RegistriesLearnt != 0 && slices.Equal(found, state.Registries) {
		return nil
	}
	detail := &events.Registries{Registries: found}
	summary := query.Describe(events.Event{Detail: detail})
	if err := a.submitSigned(ctx, detail, "Let every session fetch from the "+summary); err != nil {
		return err
	}
	a.notef("learnt the %s", summary)
	return nil
}

func personAt(site install.Site) managers.Person {
	return managers.Person{Home: site.UserHome, Env: site.Env, Workspace: site.Project}
}

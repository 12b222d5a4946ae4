package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/term"
)

var errNoWitness = errors.New("this log has no witness; add one with 'fwlog witness add URL --key VKEY'")

func (a *app) witnessCommand() *cobra.Command {
	return group("witness", "Have the log's heads cosigned, so that a fork or a rollback shows",
		"  fwlog witness add https://witness.example --key witness.vkey\n  fwlog witness status",
		a.witnessAddCommand(), a.witnessStatusCommand(), a.witnessSyncCommand(), a.witnessRemoveCommand())
}

func (a *app) witnessAddCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "add URL --key VKEY",
		Short: "Start having heads cosigned by a C2SP witness",
		Long: `Start having heads cosigned over the C2SP tlog-witness protocol. The daemon does
that in the background, and no hook waits for it. A witness sees sizes and
hashes, and no event. Its operator needs what 'fwlog log key' prints.`,
		Example: "  fwlog witness add https://witness.example --key witness.vkey",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			url, err := witness.ParseURL(args[0])
			if err != nil {
				return withCode(exitUsage, err)
			}
			verifier, err := witnessKey("--key", key)
			if err != nil {
				return err
			}
			return a.addWitness(cmd.Context(), events.WitnessAdd{URL: url, Key: verifier.String()})
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "the witness's verifier `key`, or a file that holds it")
	cobra.CheckErr(cmd.MarkFlagRequired("key"))
	return cmd
}

func (a *app) addWitness(ctx context.Context, add events.WitnessAdd) error {
	if _, err := a.ensureLog(ctx); err != nil {
		return err
	}
	state, err := a.state(ctx)
	if err != nil {
		return err
	}
	switch old := state.Offsite.Witnesses[add.URL]; {
	case old == nil || old.Removed != 0:
		summary := fmt.Sprintf("Send the log's signed heads to %s from now on, to be cosigned by %s.", add.URL, add.Key)
		if err := a.submitSigned(ctx, &add, summary); err != nil {
			return err
		}
	case old.Key != add.Key:
		return fmt.Errorf("that witness has another key; first run '%s'", term.Command("fwlog", "witness", "remove", add.URL, "--force"))
	}
	statuses, err := a.syncWitnesses(ctx, []string{add.URL})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(statuses, isFailing) {
		defer a.notef("it is added all the same, and the daemon keeps trying; 'fwlog witness sync' tries at once")
	}
	return a.showFollowers(statuses, false)
}

func isFailing(s offsite.Status) bool { return s.Error != "" && !s.Fault() }

func (a *app) witnessStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Aliases: []string{"list"},
		Short:   "Show how far each witness has cosigned",
		Long: `Show how far each witness had cosigned when the daemon last heard from it.
It exits 1 if one has seen another history. Being out of reach is no fault.`,
		Example: "  fwlog witness status --json | jq .pending",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.listFollowers(cmd.Context(), offsite.Witness, errNoWitness, asJSON)
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) witnessSyncCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "sync [URL]",
		Short: "Ask the witnesses to cosign the latest head now",
		Long: `Ask the witnesses to cosign the latest head now.

Exit status: 0 each did, 1 one has seen another history, 3 one did not answer
or does not know this log.`,
		Example: "  fwlog witness sync && fwlog log export --out laptop.jsonl",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			urls, err := a.pickWitnesses(cmd.Context(), args)
			if err != nil {
				return err
			}
			statuses, err := a.syncWitnesses(cmd.Context(), urls)
			if err == nil {
				err = a.showFollowers(statuses, asJSON)
			}
			if err == nil && slices.ContainsFunc(statuses, isFailing) {
				return withCode(exitUnchecked, errReported)
			}
			return err
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) witnessRemoveCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "remove [URL]",
		Short: "Stop using a witness, once it has cosigned its removal",
		Long: `Stop using a witness. The removal is an event, and the witness is asked to cosign
the head that covers it. If it is out of reach, the daemon asks later.`,
		Example: "  fwlog witness remove https://witness.example",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			urls, err := a.pickWitnesses(cmd.Context(), args)
			if err != nil {
				return err
			}
			if len(urls) > 1 {
				return usagef("name the witness to remove: %s", strings.Join(urls, ", "))
			}
			return a.removeWitness(cmd.Context(), urls[0], force)
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "if the witness does not cosign its removal, give up on that")
	return cmd
}

func (a *app) removeWitness(ctx context.Context, url string, force bool) error {
	dir, state, err := a.homeAndState(ctx)
	if err != nil {
		return err
	}
	if state.Offsite.Witnesses[url].Removed == 0 {
		if err := a.submitSigned(ctx, &events.WitnessRemove{URL: url}, "Stop having heads cosigned by "+url+"."); err != nil {
			return err
		}
	}
	owed, err := a.syncWitnesses(ctx, []string{url})
	if err != nil {
		return err
	}
	if len(owed) == 0 {
		a.printf("removed %s, which has cosigned its removal\n", term.Escape(url))
		return nil
	}
	a.printf("removed %s\n", term.Escape(url))
	if !force {
		a.notef("it is yet to cosign that: %s; the daemon keeps trying, unless you run this again with --force", owed[0].Error)
		return nil
	}
	a.notef("it did not cosign that: %s", owed[0].Error)
	_, err = offsite.WitnessAbandonMethod.Call(ctx, dir, url)
	return err
}

// pickWitnesses returns the address in args, or with none that of every witness.
func (a *app) pickWitnesses(ctx context.Context, args []string) (urls []string, err error) {
	statuses, err := a.followers(ctx, offsite.Witness)
	if err != nil {
		return nil, err
	}
	for _, s := range statuses {
		urls = append(urls, s.Name)
	}
	switch {
	case len(urls) == 0:
		return nil, errNoWitness
	case len(args) == 0:
		return urls, nil
	}
	url, err := witness.ParseURL(args[0])
	if err != nil || !slices.Contains(urls, url) {
		return nil, fmt.Errorf("this log has no such witness; it has %s", strings.Join(urls, ", "))
	}
	return []string{url}, nil
}

func (a *app) syncWitnesses(ctx context.Context, urls []string) (offsite.Statuses, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	for _, url := range urls {
		if err := offsite.SyncWitness(ctx, dir, url); err != nil {
			return nil, err
		}
	}
	return a.followers(ctx, offsite.Witness, urls...)
}

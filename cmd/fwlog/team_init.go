package main

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
)

func (a *app) teamInitCommand() *cobra.Command {
	var (
		addresses, admin string
		urls, keys       []string
		settings         team.Settings
		secret           passphraseFlag
	)
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Make a team's key, certificates and the configuration of its nodes",
		Long: `Make a new team in the folder DIR: its key, under a passphrase, its first admin, and
for each node a folder with all that a stock nats-server needs. It connects to nothing.

Members reach a node at its port, and the nodes reach each other 2000 above that.`,
		Example: "  fwlog team init acme --nodes n1.example,n2.example,n3.example --admin maria",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, dir := cmd.Context(), args[0]
			nodes, err := team.ParseNodes(addresses)
			if err = cmp.Or(err, team.CheckName(admin)); err != nil {
				return withCode(exitUsage, err)
			}
			if settings.Witnesses, err = teamWitnesses(urls, keys); err != nil {
				return err
			}
			if err := team.CheckUnused(dir); err != nil {
				return err
			}
			passphrase, err := a.passphrase(ctx, secret, func(t *approver.Terminal) (string, error) { return t.NewPassphrase(ctx) })
			if err != nil {
				return err
			}
			if _, err := team.Found(dir, admin, passphrase, nodes, settings); err != nil {
				return err
			}
			a.printf("made the team in %s, with %s as its admin\n", term.Escape(dir), admin)
			for i, node := range nodes {
				a.printf("  copy %s to %s, and run in it: nats-server -c nats-server.conf\n", term.Escape(filepath.Join(dir, team.NodeName(i))), node.Host)
			}
			a.printf("then invite each member: %s\n", term.Command("fwlog", "team", "invite", "NAME", "--team", dir))
			a.notef("back up %s, and keep its passphrase: nothing can replace the team's key", dir)
			return nil
		},
	}
	cmd.Flags().StringVar(&addresses, "nodes", "127.0.0.1", "the `HOST[:PORT]` of one node or of three, as members will reach them")
	cmd.Flags().StringVar(&admin, "admin", "admin", "the first admin's `name`")
	cmd.Flags().BoolVar(&settings.WithholdDetails, "withhold-details", false, "have machines leave commands and paths out of their copies")
	cmd.Flags().StringArrayVar(&urls, "witness", nil, "the `URL` of a witness that every machine uses; repeat it for more")
	cmd.Flags().StringArrayVar(&keys, "witness-key", nil, "that witness's verifier `key`, or a file that holds it")
	secret.add(cmd, "the team's new")
	return cmd
}

func teamWitnesses(urls, keys []string) (witnesses []events.WitnessAdd, err error) {
	if len(urls) != len(keys) {
		return nil, usagef("give one --witness-key for each --witness")
	}
	for i := range urls {
		url, err := witness.ParseURL(urls[i])
		if err != nil {
			return nil, withCode(exitUsage, err)
		}
		key, err := witnessKey("--witness-key", keys[i])
		if err != nil {
			return nil, err
		}
		witnesses = append(witnesses, events.WitnessAdd{URL: url, Key: key.String()})
	}
	return witnesses, nil
}

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nats-io/nkeys"
	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
)

func (a *app) fleetInitCommand() *cobra.Command {
	var (
		flags    serverFlags
		replicas int
		maxGiB   float64
	)
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make the stream that holds the copies (for the cluster's administrator)",
		Long: `Make the stream that holds all copies: on file, with no limit that deletes, and
with deletes and purges denied. Running it again changes nothing. On a server
that lets anyone make streams, the first 'fwlog remote add' does this by itself.

A stream with a size turns new messages away when it is full, and deletes none.
Where the account requires a size, the default is 1 GiB, or as much as fits. Run
init again with a larger --max-gib to raise it.`,
		Example: "  fwlog fleet init --server tls://n1.example --nkey admin.nk",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if replicas < 1 || replicas > 5 {
				return usagef("--replicas takes a number from 1 to 5")
			}
			if sane := maxGiB >= 0.001 && maxGiB <= 1<<30; !sane && cmd.Flags().Changed("max-gib") {
				return usagef("--max-gib takes a size in GiB, such as 0.5 or 200")
			}
			conn, _, err := flags.dial(cmd.Context())
			if err != nil {
				return err
			}
			defer conn.Close()
			size, err := conn.Init(cmd.Context(), replicas, int64(maxGiB*(1<<30)))
			if err != nil {
				return fmt.Errorf("make the stream with %s: %w", term.Count(replicas, "replica"), err)
			}
			a.printf("the stream %s is ready, with %s\n", remote.Stream, term.Count(replicas, "replica"))
			if size > 0 {
				a.notef("it takes up to %s, and then turns new events away; --max-gib raises that", term.Size(size))
			}
			return nil
		},
	}
	flags.add(cmd)
	cmd.Flags().IntVar(&replicas, "replicas", 3, "how many nodes keep each message")
	cmd.Flags().Float64Var(&maxGiB, "max-gib", 0, "the stream's size in `GiB` (default none, unless the account requires one)")
	return cmd
}

func (a *app) fleetEnrolCommand() *cobra.Command {
	var role, publicKey, newKey string
	cmd := &cobra.Command{
		Use:     "enrol NAME",
		Aliases: []string{"enroll"},
		Short:   "Print the server configuration that admits a machine, auditor or admin",
		Long: `Print what admits one member to a cluster that runs deploy/nats-server.conf. It
holds only a public key, and belongs in members.conf, or for the admin in
admin.conf. It connects to nothing, so a machine can run it and keep its seed.`,
		Example: `  fwlog fleet enrol root --role admin --new-key admin.nk > admin.conf
  fwlog fleet enrol ana-laptop --new-key ana-laptop.nk >> members.conf`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			pair, err := nkeys.CreateUser()
			if err == nil && newKey != "" {
				publicKey, err = pair.PublicKey()
			}
			if err != nil {
				return err
			}
			config, err := fleet.MemberConfig(team.Role(role), args[0], publicKey)
			if err != nil {
				return withCode(exitUsage, err)
			}
			if newKey != "" {
				if err := writeSeed(newKey, pair); err != nil {
					return err
				}
			}
			a.printf("%s", config)
			return nil
		},
	}
	cmd.Flags().StringVar(&role, "role", string(team.Machine), "machine, auditor or admin")
	cmd.Flags().StringVar(&newKey, "new-key", "", "make the member's nkey, and write its seed to this new `file`")
	cmd.Flags().StringVar(&publicKey, "public-key", "", "the public `nkey` of a member who has one")
	cmd.MarkFlagsOneRequired("new-key", "public-key")
	cmd.MarkFlagsMutuallyExclusive("new-key", "public-key")
	return cmd
}

func writeSeed(path string, pair nkeys.KeyPair) error {
	seed, err := pair.Seed()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may hold a key in use; choose another file", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(append(seed, '\n'))
	return errors.Join(err, file.Sync(), file.Close())
}

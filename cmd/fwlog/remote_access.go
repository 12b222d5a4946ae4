package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
)

const loginHelp = `A password goes in NATS_USER and NATS_PASSWORD, and a token in NATS_TOKEN, never
in the URL. The flags for key files default to NATS's own variables too.`

// accessFlags name the key files for a NATS server, as NATS's own tools do.
type accessFlags struct{ files events.RemoteAdd }

type keyFileFlag struct {
	name, variable, usage string
	path                  *string
}

func keyFileFlags(r *events.RemoteAdd) []keyFileFlag {
	return []keyFileFlag{
		{"creds", "NATS_CREDS", "the user's credentials `file`", &r.Creds},
		{"nkey", "NATS_NKEY", "the `file` that holds the user's nkey seed", &r.NKey},
		{"tlsca", "NATS_CA", "the `file` of the authority that signed the servers' certificates", &r.TLSCA},
		{"tlscert", "NATS_CERT", "the client certificate's `file`", &r.TLSCert},
		{"tlskey", "NATS_KEY", "the `file` of that certificate's key", &r.TLSKey},
	}
}

func (f *accessFlags) add(cmd *cobra.Command) {
	for _, flag := range keyFileFlags(&f.files) {
		cmd.Flags().StringVar(flag.path, flag.name, "", flag.usage+" (default $"+flag.variable+")")
	}
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.Replace(name, "tls-", "tls", 1))
	})
}

// access completes the flags from the environment, for the servers in urls.
func (f *accessFlags) access(urls string) (remote.Access, error) {
	access := remote.Access{RemoteAdd: f.files, Login: remote.LoginFromEnv()}
	var err error
	if access.URLs, err = remote.ParseURLs(urls); err != nil {
		return remote.Access{}, withCode(exitUsage, err)
	}
	access.Name = remote.DefaultName(access.URLs[0])
	for _, flag := range keyFileFlags(&access.RemoteAdd) {
		if *flag.path == "" {
			*flag.path = os.Getenv(flag.variable)
		}
		if *flag.path == "" {
			continue
		}
		if _, err := os.Stat(*flag.path); err != nil {
			// The value is not repeated, in case it is the key itself.
			return remote.Access{}, usagef("--%s (or $%s) must name a file: %v", flag.name, flag.variable, errors.Unwrap(err))
		}
		if *flag.path, err = filepath.Abs(*flag.path); err != nil {
			return remote.Access{}, err
		}
	}
	switch {
	case access.Creds != "" && access.NKey != "":
		return remote.Access{}, usagef("give either --creds or --nkey, not both")
	case (access.TLSCert == "") != (access.TLSKey == ""):
		return remote.Access{}, usagef("--tlscert and --tlskey go together")
	case access.Login.Password != "" && access.Login.User == "":
		return remote.Access{}, usagef("NATS_PASSWORD is set, but NATS_USER is not")
	}
	return access, nil
}

// pickRemote is [remote.Pick] for a command that works on one.
func pickRemote(dir home.Dir, state *projections.State, args []string) (remote.Bookmark, error) {
	picked, err := remote.Pick(dir, state, args)
	if err != nil {
		return remote.Bookmark{}, err
	}
	if len(picked) > 1 {
		return remote.Bookmark{}, usagef("say which remote: %s", remote.Names(picked))
	}
	return picked[0], nil
}

// sites is [remote.Pick] for a command that only reads a copy, and so also takes
// the URL of a remote that the home does not know. Flags replace the saved files.
func (f *accessFlags) sites(dir home.Dir, state *projections.State, args []string) ([]remote.Site, error) {
	picked, err := remote.Pick(dir, state, args)
	if err != nil && len(args) > 0 && strings.ContainsAny(args[0], ":.") {
		access, err := f.access(args[0])
		return []remote.Site{{Access: access}}, err
	}
	if err != nil {
		return nil, err
	}
	given := slices.ContainsFunc(keyFileFlags(&f.files), func(flag keyFileFlag) bool { return *flag.path != "" })
	sites := make([]remote.Site, len(picked))
	for i, b := range picked {
		access, err := remote.LoadAccess(dir, b.Remote)
		if given {
			access, err = f.access(strings.Join(b.Remote.URLs, ","))
		}
		if err != nil {
			return nil, err
		}
		if access.Name = b.Remote.Name; access.Login == (remote.Login{}) {
			access.Login = remote.LoginFromEnv()
		}
		sites[i] = remote.Site{Access: access, LastCopied: b.Key}
	}
	return sites, nil
}

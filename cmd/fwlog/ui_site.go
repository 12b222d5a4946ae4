package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/internal/view/ui"
	"github.com/fwlog/fwlog/internal/view/ui/door"
)

// An origin is a flag that holds a dashboard's https address.
type origin string

func (o *origin) Type() string   { return "address" }
func (o *origin) String() string { return string(*o) }

func (o *origin) Set(text string) error {
	parsed, err := door.ParseOrigin(text)
	*o = origin(parsed)
	return err
}

// siteFlags say where a dashboard is served.
type siteFlags struct {
	port              uint16
	public            origin
	cert, key, listen string
	signIn            lifetime
}

func (f *siteFlags) add(cmd *cobra.Command) {
	f.signIn = lifetime(8 * time.Hour)
	flags := cmd.Flags()
	flags.Uint16Var(&f.port, "port", 0, "listen on this `port` of 127.0.0.1 (default: a passkey's, 7411 behind a proxy, or any)")
	flags.Var(&f.public, "public-url", "serve at this https `address`, where signing in takes a passkey")
	flags.StringVar(&f.cert, "https-cert", "", "the `file` of that address's certificate, if no reverse proxy has it")
	flags.StringVar(&f.key, "https-key", "", "the `file` of the certificate's key")
	flags.StringVar(&f.listen, "listen", "", "with a certificate, the `HOST:PORT` to take (default: the address's port, everywhere)")
	flags.Var(&f.signIn, "sign-in-for", "how long a sign-in lasts, at most 7d")
	cmd.MarkFlagsRequiredTogether("https-cert", "https-key")
	cmd.MarkFlagsMutuallyExclusive("https-cert", "port")
}

func (f *siteFlags) site() (door.Site, error) {
	site := door.Site{Origin: string(f.public), Listen: f.listen, SessionLife: time.Duration(f.signIn)}
	switch {
	case f.cert == "" && f.listen != "":
		return site, usagef("--listen needs --https-cert, since plain HTTP stays on 127.0.0.1; for a reverse proxy, use --port")
	case f.cert == "":
		return site, nil
	case f.public == "":
		return site, usagef("--https-cert needs --public-url, the address that the certificate is for")
	}
	const most = 1 << 20
	chain, chainErr := textfile.ReadFile(f.cert, most)
	key, keyErr := textfile.ReadFile(f.key, most)
	certificate, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err := cmp.Or(chainErr, keyErr, err); err != nil {
		return site, usagef("--https-cert and --https-key must be a certificate and its key, as PEM: %w", err)
	}
	site.Certificate = &certificate
	return site, nil
}

// serveDashboard runs the dashboard that listen makes, until the command is stopped.
// Unless told otherwise, it takes the port of the newest of keys that is for localhost.
func (a *app) serveDashboard(cmd *cobra.Command, f *siteFlags, keys []events.Passkey, listen func(uint16, door.Site) (*ui.Server, error)) error {
	site, err := f.site()
	if err != nil {
		return err
	}
	for _, key := range keys {
		site.PasskeyPort = cmp.Or(door.LocalPort(key.Origin), site.PasskeyPort)
	}
	port, chosen := f.port, cmd.Flags().Changed("port")
	if !chosen {
		if port = site.PasskeyPort; site.Origin != "" {
			port = door.DefaultPort
		}
	}
	server, err := listen(port, site)
	displaced := errors.Is(err, syscall.EADDRINUSE) && !chosen && site.Origin == ""
	if displaced {
		server, err = listen(0, site)
	}
	switch {
	case err != nil && site.Certificate != nil:
		return fmt.Errorf("%w; check --public-url, --https-cert and --listen", err)
	case err != nil:
		return fmt.Errorf("%w; choose another --port", err)
	}
	a.printf("%s\n", server.URL())
	if displaced {
		a.notef("another program has port %d, where your passkey works, so this dashboard is read-only", port)
	}
	if site.Origin != "" && site.Certificate == nil {
		a.notef("the reverse proxy must forward that address to http://%s", server.Addr())
	}
	a.notef("open that address in a browser; Ctrl-C stops the dashboard")
	return server.Serve(cmd.Context())
}

package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/term"
)

// TunnelCommand is fwlog's command that calls [Tunnel] with a host and a port.
const TunnelCommand = "tunnel"

// sshCommand returns the ssh for git to run, which reaches its host by way of the proxy.
func sshCommand(environ []string) string {
	self, err := os.Executable()
	if err != nil {
		self = "fwlog"
	}
	// Two shells read this, git's and then ssh's, and between them ssh expands each %.
	tunnel := strings.ReplaceAll(term.Quote(self), "%", "%%") + " " + TunnelCommand + " %h %p"
	return cmp.Or(getenv(environ, "GIT_SSH_COMMAND"), "ssh") + " -o " + term.Quote("ProxyCommand="+tunnel)
}

// Tunnel runs inside the sandbox, and joins in and out to a host through the proxy
// that environ names.
func Tunnel(ctx context.Context, environ []string, host, port string, in io.Reader, out io.Writer) error {
	via, err := url.Parse(getenv(environ, "HTTPS_PROXY"))
	if err != nil || via.Host == "" {
		return errors.New("$HTTPS_PROXY names no proxy; this command is for ssh to run inside 'fwlog run --sandbox'")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", via.Host)
	if err != nil {
		return fmt.Errorf("reach the sandbox's proxy: %w", err)
	}
	defer conn.Close()
	tunnel, err := askForTunnel(conn, net.JoinHostPort(host, port), via.User)
	if refused, ok := errors.AsType[*tunnelError](err); ok {
		return errors.New(refused.explanation())
	} else if err != nil {
		return err
	}
	go func() {
		_, err := io.Copy(conn, in)
		finish(conn, err)
	}()
	_, err = io.Copy(out, tunnel)
	return err
}

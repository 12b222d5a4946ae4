package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// Nothing in this file has been run.

// Engine is what enforces a sandbox on this system.
const Engine = "seatbelt"

const sandboxExec = "/usr/bin/sandbox-exec"

// Seatbelt mounts nothing, so no folder is private. It refuses every socket that it is not told of.
var privateDirs []string

func listSockets() ([]string, error) { return nil, nil }

// InnerStage does nothing, since Seatbelt needs none.
func InnerStage() {}

// Probe makes an empty sandbox, to see that this machine can.
func Probe(ctx context.Context) error {
	if said, err := exec.CommandContext(ctx, sandboxExec, "-p", seatbeltBase, "/usr/bin/true").CombinedOutput(); err != nil {
		return &UnavailableError{
			Cause: fmt.Sprintf("Seatbelt cannot make a sandbox here (%v: %s)", err, strings.TrimSpace(string(said))),
			Fix:   "one sandbox cannot be made in another, so run fwlog outside any",
		}
	}
	return nil
}

// Available reports what would keep the plan from being enforced.
func (p *Plan) Available() error { return Probe(context.Background()) }

func (c Command) run(folder home.Dir, relay *relay) (Outcome, error) {
	temp, err := os.MkdirTemp("", "fwlog-run")
	if err != nil {
		return Outcome{}, err
	}
	defer os.RemoveAll(temp)
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return Outcome{}, err
	}
	go c.Network.Serve(listener)
	relay.start("")

	// The loopback is the machine's own, so the ports that the person named are reached directly.
	reach := Reach{Ports: append([]uint16{listener.Addr().(*net.TCPAddr).AddrPort().Port()}, c.Ports...), Temp: resolve(temp), Folder: string(folder)}
	variables := append(c.Network.Environ(listener.Addr().String(), folder.Path(caName)), "CLAUDE_CODE_TMPDIR="+temp)
	cmd := c.child()
	cmd.Path, cmd.Env = sandboxExec, c.Plan.environ(c.ID, temp, variables)
	cmd.Args = append([]string{sandboxExec, "-p", c.Plan.Seatbelt(reach), c.Plan.request.Program}, c.Args[1:]...)
	status, err := cmd.Run()
	return Outcome{Status: status, Unwatched: "Seatbelt gives no notice of them"}, err
}

// Package agenttest runs the real Claude Code, Codex and Gemini CLI in tests.
//
// The agent talks to a scripted model, from a network namespace that has only
// loopback, with a made-up API key and none of the caller's environment. Its
// hooks are whatever its home configures. The steps really run, with the test's
// access to files.
package agenttest

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// The ports are always free, since each run has a namespace of its own.
const (
	modelPort = 8099
	tlsPort   = 8098

	modelURL = "http://127.0.0.1:8099"

	// PageURL is a page over TLS, which Claude Code's fetch tool insists on.
	PageURL = "https://127.0.0.1:8098/page"
	// PageText is what the page says.
	PageText = "A mock page."

	prompt  = "Do the task."
	apiKey  = "made-up-key"
	timeout = 3 * time.Minute
)

// A Run is one non-interactive session.
type Run struct {
	Agent agent.Name
	// Home is the agent's HOME, a scratch folder, and Dir is where it works.
	Home, Dir string
	// Env is added to the agent's environment, and Args to its command line.
	Env, Args []string
	// Through, when set, is a command that starts the agent, which it finds by its name.
	Through []string
	// Steps are the calls that the model makes, one a turn.
	Steps []Step
	// OwnPermissions keeps the agent's defaults. Otherwise its tools are approved
	// in advance, so that the hooks alone decide.
	OwnPermissions bool
	// Servers are each given a listener on their loopback port in the namespace,
	// which is closed when the run ends.
	Servers map[int]func(net.Listener)
}

// An Outcome is what came of a [Run].
type Outcome struct {
	// Results holds what the model was told of each step.
	Results []Result
	// Requests is all that the agent sent to the model.
	Requests string
	// Output is the agent's stdout and stderr.
	Output string
}

// Drive plays run to its end, and fails the test unless the agent exits 0 having
// reported on every step. It skips where the agent or namespaces are missing.
func Drive(t testing.TB, run Run) Outcome {
	t.Helper()
	api := apis[run.Agent]
	if api == nil {
		t.Fatalf("cannot drive %q", run.Agent)
	}
	program := fwtest.Need(t, string(run.Agent))
	model := newModel(api, run)
	args, env, err := api.launch(run, model.calls)
	if err != nil {
		t.Fatal(err)
	}

	if run.Through != nil {
		program, args = run.Through[0], slices.Concat(run.Through[1:], []string{string(run.Agent)}, args)
	}

	temp := t.TempDir()
	certificate := filepath.Join(temp, "page.pem")
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, program, append(args, run.Args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = run.Dir, &output, &output, time.Second
	cmd.Env = slices.Concat([]string{
		"HOME=" + run.Home, "TMPDIR=" + temp, "PATH=" + os.Getenv("PATH"),
		"LANG=C.UTF-8", "SHELL=/bin/bash", "NODE_EXTRA_CA_CERTS=" + certificate,
	}, env, run.Env)

	ports := slices.AppendSeq([]int{modelPort, tlsPort}, maps.Keys(run.Servers))
	jail, err := isolate(cmd, ports)
	if err != nil {
		fwtest.Skip(t, "no loopback-only network namespace: %v\n%s", err, &output)
	}
	defer jail.close()
	defer serve(jail.listeners[modelPort], model, (*httptest.Server).Start).Close()
	secure := serve(jail.listeners[tlsPort], model, (*httptest.Server).StartTLS)
	defer secure.Close()
	if err := os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for port, server := range run.Servers {
		go server(jail.listeners[port])
	}

	err = jail.run()
	outcome, missing := model.outcome()
	outcome.Output = output.String()
	if err == nil && missing >= 0 {
		err = fmt.Errorf("it never reported on step %d", missing)
	}
	if err != nil {
		t.Fatalf("%s: %v\nresults: %+v\noutput:\n%s", run.Agent, err, outcome.Results, outcome.Output)
	}
	return outcome
}

func serve(listener net.Listener, handler http.Handler, start func(*httptest.Server)) *httptest.Server {
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	start(server)
	return server
}

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/fwlog/fwlog/internal/sys/home"
)

const mcpAnswer = `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"A short note."}]}}`

// mcpServer gives every request the same answer.
var mcpServer = []string{"/bin/sh", "-c", `while read -r request; do echo "$0"; done`, mcpAnswer}

// An mcpClient makes calls of one running server.
type mcpClient struct {
	cmd   *exec.Cmd
	in    io.WriteCloser
	out   *bufio.Reader
	calls int
}

func (r *rig) startMCP(ctx context.Context, args ...string) (*mcpClient, error) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.project, []string{"HOME=" + r.scratch, "PATH=" + os.Getenv("PATH")}, os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &mcpClient{cmd: cmd, in: in, out: bufio.NewReader(out)}, cmd.Start()
}

// call times one call, whose arguments are new each time.
func (c *mcpClient) call(context.Context) (sample, error) {
	c.calls++
	start := time.Now()
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get","arguments":{"n":%d},"_meta":{"callId":"call-%[1]d"}}}`+"\n", c.calls)
	answer, err := c.out.ReadString('\n')
	if err == nil && answer != mcpAnswer+"\n" {
		err = fmt.Errorf("a call was answered with %s", answer)
	}
	return sample{wall: time.Since(start)}, err
}

func (c *mcpClient) close() error { return errors.Join(c.in.Close(), c.cmd.Wait()) }

// gateway measures how much longer a call takes through the gateway.
func (r *rig) gateway(ctx context.Context) (_ []row, err error) {
	log := home.Dir(filepath.Join(r.scratch, "log-gateway"))
	if err := errors.Join(os.Mkdir(string(log), 0o700), os.WriteFile(log.Policy(), []byte("[rules]\nover-budget = \"allow\"\n"), 0o600)); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stopDaemon(log)) }()
	wrapped := append([]string{r.fwlog, "--home", string(log), "mcp", "wrap", "--name", "notes", "--"}, mcpServer...)
	var clients []*mcpClient
	for _, args := range [][]string{mcpServer, wrapped, wrapped} {
		c, startErr := r.startMCP(ctx, args...)
		if startErr != nil {
			return nil, startErr
		}
		defer func() { err = errors.Join(err, c.close()) }()
		clients = append(clients, c)
	}
	direct, alone, hooked := clients[0], clients[1], clients[2]
	afterHook := func(ctx context.Context) (sample, error) {
		payload := fmt.Appendf(nil, `{"hook_event_name":"PreToolUse","session_id":"bench","cwd":%q,"tool_name":"mcp__notes__get","tool_input":{"n":%d},"tool_use_id":"call-%[2]d"}`,
			r.project, hooked.calls+1)
		if _, err := r.time(ctx, payload, r.fwhook, "--agent", "claude", "--home", string(log)); err != nil {
			return sample{}, err
		}
		return hooked.call(ctx)
	}
	alone.calls = 2 * r.rounds // so that none of its calls is one that the hook has seen
	runs, err := compare(ctx, r.rounds, r.fwhookOn(log), direct.call, alone.call, afterHook)
	if err != nil {
		return nil, err
	}
	hook, base := runs[0].median(), runs[1].median()
	return []row{
		timeRow("what the gateway adds to a call, p50", runs[2].median()-base, "one hook", hook, 1),
		timeRow("the same, where a hook has judged it", runs[3].median()-base, "one hook", hook, 1),
	}, nil
}

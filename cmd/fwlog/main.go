// Command fwlog reads, proves and steers the record of what coding agents do.
//
// Results go to stdout and everything else to stderr. Messages are in lower
// case, name the cause and then the next step. Logged text passes through
// term.Escape before it reaches a terminal.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/fwlog/fwlog/internal/run/sandbox"
)

func main() {
	sandbox.InnerStage()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to wind up; a second one ends it.
	context.AfterFunc(ctx, stop)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(a.run(ctx, os.Args[1:]))
}

// Command fwbench measures fwlog against its speed targets. Each figure is a
// ratio to a baseline that is measured beside it, in the same run.
//
//	go run ./internal/test/fwbench [-events N] [-huge N] [-rounds N] [-dir DIR] [PART...]
//	go run ./internal/test/fwbench fill HOME N
//
// docs/performance.md gives the method and the current figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/fwlog/fwlog/internal/sys/home"
)

const usage = `usage: fwbench [flags] [PART...]   measure the parts that are named, or all, side by side
       fwbench fill HOME N         add N realistic events to the log in HOME
`

var errUsage = errors.New("bad arguments")

func main() {
	var opts options
	flag.Uint64Var(&opts.events, "events", 1_000_000, "the size of the large log")
	flag.Uint64Var(&opts.huge, "huge", 0, "the size of a still larger log, on which first calls are timed too")
	flag.IntVar(&opts.rounds, "rounds", 1000, "how often each hook is run")
	flag.StringVar(&opts.dir, "dir", "", "keep the logs in this `folder`, and use those that an earlier run left there")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
		fmt.Fprintln(os.Stderr, "parts:")
		for _, part := range parts {
			fmt.Fprintf(os.Stderr, "  %-11s %s\n", part.name, part.about)
		}
	}
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, opts, flag.Args())
	stop()
	switch {
	case errors.Is(err, errUsage):
		flag.Usage()
		os.Exit(2)
	case err != nil:
		fmt.Fprintln(os.Stderr, "fwbench:", err)
		os.Exit(1)
	}
}

type options struct {
	events, huge uint64
	rounds       int
	dir          string
}

func run(ctx context.Context, opts options, args []string) error {
	if len(args) == 0 || args[0] != "fill" {
		chosen, known := partsNamed(args)
		if !known || opts.rounds < 1 || opts.events == 0 {
			return errUsage
		}
		return measure(ctx, opts, chosen)
	}
	if len(args) != 3 {
		return errUsage
	}
	n, err := strconv.ParseUint(args[2], 10, 32)
	if err != nil {
		return errUsage
	}
	dir, err := filepath.Abs(args[1])
	if err != nil {
		return err
	}
	return fill(ctx, home.Dir(dir), n)
}

func notef(format string, args ...any) { fmt.Fprintf(os.Stderr, "fwbench: "+format+"\n", args...) }

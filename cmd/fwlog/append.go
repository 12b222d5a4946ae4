package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
)

func (a *app) appendCommand() *cobra.Command {
	var eventType string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "append --type x.NAME",
		Short: "Record a program's own events, from JSON on stdin",
		Long: `Each JSON object on stdin becomes one event, without the secrets that fwlog
recognises. Its number is printed once it is on disk. Such events change no verdict.`,
		Example: `  echo '{"version":"1.4.2"}' | fwlog log append --type x.deploy
  fwlog log append --type x.ci.step < steps.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := client.CheckExternal(events.Type(eventType)); err != nil {
				return usagef("--type: %w", err)
			}
			dir, err := a.home()
			if err != nil {
				return err
			}
			format, recorded := "%d\n", false
			if asJSON {
				format = `{"seq":%d}` + "\n"
			}
			err = client.Append(cmd.Context(), dir, events.Type(eventType), a.stdinUntil(cmd.Context()), func(seq uint64) error {
				recorded = true
				_, err := fmt.Fprintf(a.stdout, format, seq)
				return err
			})
			if err == nil && !recorded {
				a.notef("stdin held no object, so nothing was recorded")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&eventType, "type", "", "the events' `type`: x. and a name of your own")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// stdinUntil returns a reader of stdin that a signal interrupts, by way of ctx.
func (a *app) stdinUntil(ctx context.Context) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(w, a.stdin)
		w.CloseWithError(err)
	}()
	return r
}

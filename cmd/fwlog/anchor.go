package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/verify"
)

func (a *app) anchorCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "anchor --file FILE",
		Short: "Append the signed head to a file that is kept elsewhere",
		Long: `Append the signed head to a file that this machine's user cannot rewrite, or that
is taken away. 'fwlog verify --anchor FILE' then catches a log that was rolled
back or replaced. If the log contradicts a head in the file, nothing is appended
and the exit status is 1.`,
		Example: `  fwlog log anchor --file /mnt/usb/heads.txt
  fwlog verify --anchor /mnt/usb/heads.txt`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if isStdio(path) {
				return usagef("name the file with --file FILE; 'fwlog log head' prints the head")
			}
			log, err := a.openLog()
			if err != nil {
				return err
			}
			defer log.Close()
			events := term.Count(log.Head().Size, "event")
			switch appended, err := store.Anchor(log, path); {
			case err != nil:
				return err
			case appended:
				a.printf("anchored %s in %s\n", events, term.Escape(path))
			default:
				a.printf("%s already holds the head over %s\n", term.Escape(path), events)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&path, "file", "", "the `file` to append to, which is made if need be")
	return cmd
}

// readAnchors returns the heads in files, each of which must hold one.
func readAnchors(paths []string) ([]verify.Anchor, error) {
	var all []verify.Anchor
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, unreadable(path, err)
		}
		anchors, err := verify.ReadAnchors(file, path)
		file.Close()
		if err == nil && len(anchors) == 0 {
			err = fmt.Errorf("%s holds no head; 'fwlog log anchor --file' saves one", path)
		}
		if err != nil {
			return nil, withCode(exitUnchecked, err)
		}
		all = append(all, anchors...)
	}
	return all, nil
}

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/query"
)

// A source is a log that is open for reading: the home's, or a bundle.
type source interface {
	query.Source
	Refresh() (changed bool, err error)
	Close() error
}

// bundleFlag adds the --bundle flag to cmd.
func bundleFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "bundle", "", "read this exported `file`, and not the home's log")
}

// openSource opens the bundle at a path, or for "" the home's log.
func (a *app) openSource(bundle string) (source, error) {
	if bundle != "" {
		return nil, withCode(exitUnchecked, errors.New("this build cannot read bundles"))
	}
	log, err := a.openLog()
	if err != nil {
		return nil, err
	}
	return log, nil
}

package main

import (
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/internal/log/store"
)

// The exit codes, which scripts rely on.
const (
	exitOK        = 0
	exitFault     = 1 // the check found a fault, or the request was refused
	exitUsage     = 2
	exitUnchecked = 3 // could not check: no log, or unreadable
	exitUntrusted = 4 // a file is intact, but nothing trusted vouches for it
)

// errReported is the error of a command that has already said what is wrong.
var errReported = errors.New("already reported")

type exitError struct {
	error
	code int
}

func (e *exitError) Unwrap() error { return e.error }

// withCode makes err end the program with code rather than exitFault.
func withCode(code int, err error) error { return &exitError{err, code} }

func usagef(format string, args ...any) error {
	return withCode(exitUsage, fmt.Errorf(format, args...))
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	if _, unreadable := errors.AsType[*store.UnreadableError](err); unreadable {
		return exitUnchecked
	}
	return exitFault
}

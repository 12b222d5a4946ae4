package compat

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"sync"

	"golang.org/x/tools/go/packages"
)

// A build is one version of the project: a release, or the working tree.
type build struct {
	// source holds go.mod, and programs holds fwlog and fwhook.
	source, programs string

	// These are slow, and more than one check needs each.
	packages func() ([]*packages.Package, error)
	commands func() (commandTree, error)
}

func newBuild(source, programs string) build {
	return build{
		source: source, programs: programs,
		packages: sync.OnceValues(func() ([]*packages.Package, error) { return loadPackages(source) }),
		commands: sync.OnceValues(func() (commandTree, error) { return describeCommands(source) }),
	}
}

func loadPackages(source string) ([]*packages.Package, error) {
	loaded, err := packages.Load(&packages.Config{Dir: source, Mode: packages.LoadSyntax | packages.NeedModule}, "./...")
	for _, pkg := range loaded {
		for _, fault := range pkg.Errors {
			err = errors.Join(err, fault)
		}
	}
	return loaded, err
}

// output runs a tool in dir, and returns its stdout.
func output(dir, tool string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(tool, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return stdout, nil
}

//go:build !linux

package agenttest

import (
	"errors"
	"os/exec"
)

func isolate(*exec.Cmd, []int) (*jail, error) {
	return nil, errors.New("only Linux has network namespaces")
}

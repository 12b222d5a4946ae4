package main

import (
	"errors"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// evict would take root on macOS.
func evict(home.Dir) error { return errors.ErrUnsupported }

// Package e2e tests the built programs from outside, one topic a file.
package e2e

import (
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestMain(m *testing.M) { fwtest.Main(m) }

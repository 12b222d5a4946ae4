package client_test

import (
	"fmt"
	"net"
	"os"
	"testing"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// The test's own process is the host, so a kill would end the test.
func TestAProgramWhoseDaemonHangsIsNotKilled(t *testing.T) {
	fwtest.Long(t, "it waits for an answer that never comes")
	dir := home.Dir(t.TempDir())
	err := wire.WithSocketPath(dir, func(path string) error {
		silent, err := net.Listen("unix", path)
		if err != nil {
			return err
		}
		t.Cleanup(func() { silent.Close() })
		return client.MarkHost(dir)
	})
	if err != nil {
		t.Fatal(err)
	}
	_, err = client.Stop(t.Context(), dir)
	fwtest.Contains(t, fmt.Sprint(err), fmt.Sprint("another program, process ", os.Getpid()))
}

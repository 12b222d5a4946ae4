package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

// downloadSize is large enough that connecting takes no part in the time.
const downloadSize = 512 << 20

// download measures curl's rate from a server on loopback, directly and from inside
// a sandbox. Loopback is faster than any network, so this is the proxy's worst case.
func (r *rig) download(ctx context.Context) (rows []row, err error) {
	serve := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		piece := make([]byte, 1<<20)
		w.Header().Set("Content-Length", strconv.Itoa(downloadSize))
		for range downloadSize / len(piece) {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
	})
	for _, c := range []struct {
		what    string
		server  *httptest.Server
		atLeast float64
	}{
		{"an https download through the proxy", httptest.NewTLSServer(serve), 0.7},
		{"the same in plain http", httptest.NewServer(serve), 0},
	} {
		defer c.server.Close()
		// An empty --noproxy sends even loopback to the proxy.
		curl := []string{"curl", "--silent", "--fail", "--insecure", "--noproxy", "", "--output", "/dev/null", "--write-out", "%{size_download} %{time_total}", c.server.URL}
		inside := append([]string{r.fwlog, "run", "--home", string(r.empty), "--sandbox", "--allow-host", c.server.Listener.Addr().String(), "--"}, curl...)
		runs, err := compare(ctx, min(r.rounds, 9), r.transfer(curl), r.transfer(inside))
		if err != nil {
			return nil, err
		}
		direct, proxied := runs[0].median(), runs[1].median()
		rows = append(rows, row{
			what: c.what, measured: rate(proxied), baseline: "a direct one, " + rate(direct),
			value: float64(direct) / float64(proxied), unit: "x", atLeast: c.atLeast,
		})
	}
	return rows, stopDaemon(r.empty)
}

// transfer is a contender whose time is curl's own, without the start of the sandbox.
func (r *rig) transfer(args []string) contender {
	return func(ctx context.Context) (sample, error) {
		s, err := r.time(ctx, nil, args[0], args[1:]...)
		if err != nil {
			return s, err
		}
		seconds, whole := strings.CutPrefix(string(s.stdout), strconv.Itoa(downloadSize)+" ")
		if s.wall, err = time.ParseDuration(seconds + "s"); err != nil || !whole {
			return s, fmt.Errorf("curl did not get the whole download: %q", s.stdout)
		}
		return s, nil
	}
}

func rate(took time.Duration) string {
	return fmt.Sprintf("%.0f MB/s", downloadSize/1e6/took.Seconds())
}

package ui

import (
	"context"
	"fmt"
	"net/http"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/view/ui/door"
)

// PairLocally is [door.Pair] for a browser on this machine. It serves the page itself,
// since whatever program already had the port could pass off a key of its own.
func PairLocally(ctx context.Context, port uint16, name string, show func(link string) error) (events.Passkey, error) {
	site := door.Site{Origin: door.LocalOrigin(port)}
	listener, err := site.Listener(port)
	if err != nil {
		return events.Passkey{}, fmt.Errorf("%w; stop the dashboard there while you pair, or choose another --port", err)
	}
	gate := newGate(listener.Addr(), nil, site)
	server := &http.Server{Handler: gate.guard(http.NotFoundHandler()), ReadTimeout: requestTimeout}
	go server.Serve(listener) //nolint:errcheck // a failure shows as one to pair
	defer func() {
		// The browser must still get its code, but an idle connection of its must not keep us.
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = server.Shutdown(ctx)
	}()
	return door.Pair(ctx, site.Origin, "http://"+listener.Addr().String(), name, show)
}

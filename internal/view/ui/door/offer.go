package door

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
)

// offerHeader carries an offer, as a query string. A body would not do: a reverse proxy
// that is built on Go's can cut off an answer that begins to stream while it still takes
// the request's body for unfinished.
const offerHeader = "Fwlog-Offer"

func (o offer) request(ctx context.Context, via string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, via+"/door/offer", http.NoBody)
	if err == nil {
		req.Header.Set(offerHeader, url.Values{"secret": {o.Secret}, "name": {o.Name}}.Encode())
	}
	return req, err
}

// Pair is the terminal's side of a pairing. It has the dashboard at origin wait for a
// browser, calls show with the link that is good once, and returns the passkey that was
// made there. via is the address at which this program reaches that dashboard.
func Pair(ctx context.Context, origin, via, name string, show func(link string) error) (events.Passkey, error) {
	ctx, cancel := context.WithTimeout(ctx, PairingLife)
	defer cancel()
	o := offer{Secret: rand.Text(), Name: name}
	req, err := o.request(ctx, via)
	if err != nil {
		return events.Passkey{}, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err == nil {
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusTooManyRequests {
			return events.Passkey{}, errManyOffers
		}
		if resp.Header.Get("Content-Type") != offerType {
			err = fmt.Errorf("what is there answers %s", resp.Status)
		}
	}
	if err != nil {
		return events.Passkey{}, fmt.Errorf("found no dashboard at %s (%w); start it with --public-url %[1]s first", origin, err)
	}
	// A browser keeps a fragment to itself, so the secret stays out of a proxy's log.
	if err := show(origin + "/pair#" + o.Secret); err != nil {
		return events.Passkey{}, err
	}
	var key events.Passkey
	switch err := json.UnmarshalRead(io.LimitReader(resp.Body, maxBody), &key); {
	case errors.Is(ctx.Err(), context.Canceled):
		return events.Passkey{}, ctx.Err()
	case err != nil:
		return events.Passkey{}, errors.New("no passkey was made before the link expired or the dashboard stopped; run this again")
	case key.Origin != origin:
		return events.Passkey{}, fmt.Errorf("that dashboard's --public-url is %q, and not %s", key.Origin, origin)
	}
	key.Name = name
	return key, nil
}

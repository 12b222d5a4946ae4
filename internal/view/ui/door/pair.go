package door

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"github.com/fwlog/fwlog/events"
)

// PairingLife is how long a pairing's link is good.
const PairingLife = 5 * time.Minute

// maxOffers bounds what strangers can have the dashboard keep, as anybody may make an offer.
const maxOffers = 32

// algorithms are those that a passkey may sign with, the preferred first.
var algorithms = []protocol.CredentialParameter{
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgES256},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgEdDSA},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgRS256},
}

// An offer is a terminal's wait for one new passkey. The dashboard only carries that
// from the browser to the terminal, where a person decides whether to enrol it. So
// making an offer takes no credentials, and gains a stranger nothing.
type offer struct {
	// Secret is in the link, and Name is what the passkey will be called.
	Secret string
	Name   string

	made chan events.Passkey
}

func (o offer) challenge() [32]byte { return sha256.Sum256([]byte("fwlog pairing " + o.Secret)) }

// relayOffer keeps an offer open for as long as its request lasts, and answers with the passkey.
func (d *Door) relayOffer(w http.ResponseWriter, r *http.Request) {
	select {
	case d.offering <- none{}:
		defer func() { <-d.offering }()
	default:
		http.Error(w, errManyOffers.Error(), http.StatusTooManyRequests)
		return
	}
	fields, err := url.ParseQuery(r.Header.Get(offerHeader))
	o := offer{Secret: fields.Get("secret"), Name: fields.Get("name"), made: make(chan events.Passkey, 1)}
	if err != nil || o.Secret == "" || len(o.Secret)+len(o.Name) > maxBody {
		http.Error(w, "the offer is malformed, or too large", http.StatusBadRequest)
		return
	}
	if !d.offers.add(o.Secret, o, PairingLife) {
		http.Error(w, "that offer is open already", http.StatusConflict)
		return
	}
	defer d.offers.take(o.Secret)
	// A reverse proxy must neither hold the header back nor take the wait for idleness.
	w.Header().Set("Content-Type", offerType)
	w.Header().Set("X-Accel-Buffering", "no")
	for end := time.After(PairingLife); ; {
		_, _ = io.WriteString(w, "\n") // if the terminal has left, the context says so
		_ = http.NewResponseController(w).Flush()
		select {
		case <-time.After(20 * time.Second):
			continue
		case key := <-o.made:
			_ = json.MarshalWrite(w, key)
		case <-end:
		case <-r.Context().Done():
		}
		return
	}
}

const offerType = "application/x-ndjson"

var (
	errNoOffer    = errors.New("this link has been used, or has expired; make a new one in the terminal")
	errManyOffers = fmt.Errorf("too many pairings are open at that dashboard, which takes %d at once; try again in a few minutes", maxOffers)
)

// A creation tells a browser what passkey to make.
type creation struct {
	Challenge  [32]byte                       `json:"challenge"`
	Name       string                         `json:"name"`
	User       []byte                         `json:"user"`
	Algorithms []protocol.CredentialParameter `json:"algorithms"`
}

func (d *Door) beginPairing(_ http.ResponseWriter, _ *http.Request, secret string) (creation, error) {
	o, open := d.offers.get(secret)
	if !open {
		return creation{}, errNoOffer
	}
	// An authenticator keeps one passkey for each user, so a fixed one would replace an enrolled key.
	return creation{o.challenge(), o.Name, []byte(rand.Text()), algorithms}, nil
}

// An attestation is a browser's answer to a [creation].
type attestation struct {
	Secret     string `json:"secret"`
	Credential []byte `json:"credential"`
	ClientData []byte `json:"client_data"`
	Object     []byte `json:"object"`
}

// finishPairing returns the code that the terminal will show too.
func (d *Door) finishPairing(_ http.ResponseWriter, _ *http.Request, a attestation) (code string, err error) {
	o, open := d.offers.get(a.Secret)
	if !open {
		return "", errNoOffer
	}
	key := events.Passkey{Name: o.Name, Credential: a.Credential, Origin: d.site.Origin}
	if key.Key, err = a.publicKey(d.site.Origin, o.challenge()); err != nil {
		return "", fmt.Errorf("the new passkey cannot be used: %w", err)
	}
	if _, open := d.offers.take(a.Secret); !open {
		return "", errNoOffer
	}
	o.made <- key
	return Code(key), nil
}

func (a attestation) publicKey(origin string, challenge [32]byte) ([]byte, error) {
	address, err := url.Parse(origin)
	if err != nil {
		return nil, err
	}
	var made protocol.CredentialCreationResponse
	made.Type, made.ID, made.RawID = string(protocol.PublicKeyCredentialType), protocol.URLEncodedBase64(a.Credential).String(), a.Credential
	made.AttestationResponse.ClientDataJSON, made.AttestationResponse.AttestationObject = a.ClientData, a.Object
	parsed, err := made.Parse()
	if err != nil {
		return nil, err
	}
	const crossOrigin, userVerified, userPresent = false, true, true
	_, err = parsed.Verify(protocol.URLEncodedBase64(challenge[:]).String(), address.Hostname(), []string{origin}, nil, nil,
		protocol.TopOriginExplicitVerificationMode, crossOrigin, userVerified, userPresent,
		nil, algorithms, protocol.AttestationPolicy{}, protocol.SignaturePolicy{})
	return parsed.Response.AttestationObject.AuthData.AttData.CredentialPublicKey, err
}

// Code returns a passkey's id in groups, for a person to compare on two screens.
func Code(key events.Passkey) string {
	id := key.ID()
	return id[:4] + " " + id[4:8] + " " + id[8:12] + " " + id[12:]
}

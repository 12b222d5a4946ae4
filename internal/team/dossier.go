package team

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"filippo.io/age"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/signer"
)

// maxDossier is the most that reviewers are sent of one call.
const maxDossier = 4 << 20

// encodeDossier drops a preview that is too large. The item then says that it is
// partial, and cannot be approved.
func encodeDossier(d queue.Dossier) ([]byte, error) {
	plain, err := json.Marshal(d, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if len(plain) > maxDossier && d.Item.Preview != (queue.Preview{}) {
		d.Item.Preview, d.Cut.Size = queue.Preview{}, int64(len(plain))
		return encodeDossier(d)
	}
	return plain, err
}

func encryptDossier(plain []byte, reviewers []events.Reviewer) ([]byte, error) {
	recipients := make([]age.Recipient, len(reviewers))
	for i, reviewer := range reviewers {
		var err error
		if recipients[i], err = age.ParseX25519Recipient(reviewer.Recipient); err != nil {
			return nil, fmt.Errorf("the key of the reviewer %s: %w", reviewer.Name, err)
		}
	}
	sealed, err := age.EncryptReader(bytes.NewReader(plain), recipients...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(sealed)
}

// openDossier returns the item, if it is the one that the machine's log names. Anyone
// can encrypt to a reviewer, so that is what keeps the cluster from showing another.
func openDossier(sealed []byte, identity string, request signer.Request) (*queue.Item, error) {
	key, err := age.ParseX25519Identity(identity)
	if err != nil {
		return nil, errors.New("only a reviewer has a key to open it")
	}
	if len(sealed) == 0 {
		return nil, errors.New("its machine has yet to send it")
	}
	opened, err := age.Decrypt(bytes.NewReader(sealed), key)
	if err != nil {
		return nil, errors.New("it is not encrypted to this reviewer; its machine sends it again once it is connected and knows of them")
	}
	plain, err := io.ReadAll(opened)
	if err != nil || sha256.Sum256(plain) != request.Preview {
		return nil, errors.New("what the cluster holds is not the item that the machine's log names")
	}
	var d queue.Dossier
	if err := json.Unmarshal(plain, &d); err != nil {
		return nil, fmt.Errorf("its item is malformed: %w", err)
	}
	// The signature binds the request, so that must be of the call which is shown.
	if item := &d.Item; item.Action != request.Action || item.Session != request.Session || !slices.Equal(item.Rules, request.Rules) {
		return nil, errors.New("its item is of another call than the request")
	}
	return d.Open(), nil
}

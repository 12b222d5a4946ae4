// Package witness gets a log's heads cosigned over c2sp.org/tlog-witness, and
// keeps the cosignatures in the home.
package witness

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

const (
	endpoint = "/add-checkpoint"
	maxReply = 64 << 10
)

var httpClient = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// ParseURL returns the one spelling of a witness's address.
func ParseURL(text string) (string, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return "", errors.New("that is no address of a witness; one looks like https://witness.example")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return "", errors.New("a witness's address goes in the log, and so may have no login or query; leave that out")
	}
	path := strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), endpoint)
	return u.Scheme + "://" + strings.ToLower(u.Host) + path, nil
}

// A divergedError is a witness's word that it has seen another history.
type divergedError string

func (e divergedError) Error() string { return string(e) }

func forkedWithin(size uint64) divergedError {
	return divergedError(fmt.Sprintf("it has cosigned another history of events 0-%d, so the log was forked or rewritten", max(size, 1)-1))
}

// A conflictError gives the size that the witness last cosigned, which the log has reached.
type conflictError uint64

func (e conflictError) Error() string {
	return fmt.Sprintf("it keeps changing what it last cosigned, now to %d events", uint64(e))
}

// A prover shows that one size of a log grew from another.
type prover func(old, size uint64) ([]events.Hash, error)

// cosign has a witness cosign head. known is a guess at what it cosigned last.
func cosign(ctx context.Context, w events.WitnessAdd, head signer.Head, known uint64, prove prover) (verify.Cosignature, error) {
	key, err := verify.ParseWitness(w.Key)
	if err != nil {
		return verify.Cosignature{}, err
	}
	send := func(old uint64) ([]byte, error) {
		proof, err := prove(old, head.Size)
		if err != nil {
			return nil, err
		}
		return addCheckpoint(ctx, w.URL, old, proof, head)
	}
	lines, err := send(min(known, head.Size))
	if conflict, ok := errors.AsType[conflictError](err); ok {
		lines, err = send(uint64(conflict))
	}
	if err != nil {
		return verify.Cosignature{}, err
	}
	cosignature, err := key.Open(slices.Concat(head.Note, lines))
	if err != nil {
		return verify.Cosignature{}, fmt.Errorf("its answer holds no good cosignature of %s; check the key that it was added with", key.Name())
	}
	return cosignature, nil
}

// addCheckpoint makes one request, and returns the witness's signature lines.
func addCheckpoint(ctx context.Context, address string, old uint64, proof []events.Hash, head signer.Head) ([]byte, error) {
	body := fmt.Appendf(nil, "old %d\n", old)
	for _, hash := range proof {
		body = append(base64.StdEncoding.AppendEncode(body, hash[:]), '\n')
	}
	body = append(append(body, '\n'), head.Note...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address+endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := httpClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach it: %w", failed.Err)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return nil, fmt.Errorf("its answer broke off: %w", err)
	}

	switch response.StatusCode {
	case http.StatusOK:
		return reply, nil
	case http.StatusConflict:
		switch size, err := strconv.ParseUint(strings.TrimSpace(string(reply)), 10, 63); {
		case old == head.Size && (err != nil || size == old):
			// It does not dispute the size, so it disputes the root.
			return nil, forkedWithin(old)
		case err == nil && size > head.Size:
			return nil, divergedError(fmt.Sprintf("it had cosigned %d events when this log had %d, so the log was rolled back", size, head.Size))
		case err == nil:
			return nil, conflictError(size)
		}
	case http.StatusUnprocessableEntity:
		return nil, forkedWithin(old)
	case http.StatusForbidden, http.StatusNotFound:
		return nil, fmt.Errorf("it does not know this log (HTTP %d); check the address, and give its operator what 'fwlog log key' prints", response.StatusCode)
	}
	return nil, fmt.Errorf("it answered HTTP %d: %.100q", response.StatusCode, bytes.TrimSpace(reply))
}

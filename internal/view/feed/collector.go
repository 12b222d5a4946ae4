package feed

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/net/http/httpguts"

	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/internal/sys/version"
	"github.com/fwlog/fwlog/internal/view/query"
)

const (
	requestTimeout  = 30 * time.Second
	maxAnswer       = 64 << 10
	maxCertificates = 4 << 20
)

// A Collector is the sink that sends OTLP over HTTP.
type Collector struct {
	url    *url.URL
	header http.Header
	client *http.Client
	format Format
	retry  Retry
}

// NewCollector returns the sink for address, which gets /v1/logs if it has no path.
// Headers and certificates come from OpenTelemetry's usual variables, so that no
// token need be among a process's arguments.
func NewCollector(address string, getenv func(string) string, format Format, retry Retry) (*Collector, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("--otlp takes an http or https URL, such as http://localhost:4318")
	case u.User != nil:
		return nil, errors.New("other users can see a password in --otlp; put an Authorization header in OTEL_EXPORTER_OTLP_HEADERS")
	case u.Path == "" || u.Path == "/":
		u.Path = "/v1/logs"
	}
	setting := func(name string) string {
		return cmp.Or(getenv("OTEL_EXPORTER_OTLP_LOGS_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	header, err := parseHeaders(setting("HEADERS"))
	if err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/json")
	header.Set("Content-Encoding", "gzip")
	header.Set("User-Agent", "fwlog/"+version.Release)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if path := setting("CERTIFICATE"); path != "" {
		roots, err := readRoots(path)
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	// A redirect would turn the POST into a GET, whose success means nothing.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Collector{u, header, &http.Client{Transport: transport, CheckRedirect: stay, Timeout: requestTimeout}, format, retry}, nil
}

// parseHeaders reads name=value pairs with commas between, and percent-encoded values.
func parseHeaders(list string) (http.Header, error) {
	header := http.Header{}
	for i, pair := range strings.Split(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			// Not quoted, since it may be a token.
			return nil, fmt.Errorf("header %d of OTEL_EXPORTER_OTLP_HEADERS is not name=value; write them as in Authorization=Bearer%%20TOKEN,X-Team=red", i+1)
		}
		header.Add(name, value)
	}
	return header, nil
}

func readRoots(path string) (*x509.CertPool, error) {
	text, err := textfile.ReadFile(path, maxCertificates)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return roots, nil
}

// Batch implements [Sink].
func (*Collector) Batch() int { return batchRows }

var errTooLarge = errors.New("the collector finds the request too large")

// Deliver implements [Sink].
func (c *Collector) Deliver(ctx context.Context, rows []query.Row) error {
	request, err := encodeOTLP(rows, c.format, time.Now())
	if err != nil {
		return err
	}
	var body bytes.Buffer
	zipped := gzip.NewWriter(&body)
	if _, err := zipped.Write(request); err != nil {
		return err
	}
	if err := zipped.Close(); err != nil {
		return err
	}
	err = c.retry.Do(ctx, func() error { return c.post(ctx, body.Bytes(), rows) })
	switch {
	case !errors.Is(err, errTooLarge):
		return err
	case len(rows) == 1:
		return c.retry.lost("the collector refuses events as large as " + eventID(rows[0]))
	}
	if err := c.Deliver(ctx, rows[:len(rows)/2]); err != nil {
		return err
	}
	return c.Deliver(ctx, rows[len(rows)/2:])
}

func (c *Collector) post(ctx context.Context, body []byte, rows []query.Row) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = c.header
	response, err := c.client.Do(request)
	if err != nil {
		// The outer error quotes the URL, whose query may hold a token.
		err = fmt.Errorf("cannot reach the collector at %s: %w", c.url.Host, errors.Unwrap(err))
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return fmt.Errorf("%w; name its authority's certificate in OTEL_EXPORTER_OTLP_CERTIFICATE", err)
		}
		return Temporary(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return Temporary(fmt.Errorf("read the collector's answer: %w", err))
	}
	if response.StatusCode/100 == 2 {
		return c.checkAnswer(answer, rows)
	}
	err = fmt.Errorf("the collector at %s answered %d %s%s", c.url.Host, response.StatusCode, http.StatusText(response.StatusCode), reasonIn(answer))
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return temporary{err, retryAfter(response.Header.Get("Retry-After"))}
	case http.StatusRequestEntityTooLarge:
		return errTooLarge
	}
	return fmt.Errorf("%w; check --otlp and OTEL_EXPORTER_OTLP_HEADERS", err)
}

// checkAnswer reads an ExportLogsServiceResponse, which can reject records although
// the status is a success.
func (c *Collector) checkAnswer(answer []byte, rows []query.Row) error {
	var response struct {
		PartialSuccess struct {
			Rejected jsontext.Value `json:"rejectedLogRecords"` // a number, or one in a string
			Message  string         `json:"errorMessage"`
		} `json:"partialSuccess"`
	}
	if len(bytes.TrimSpace(answer)) > 0 && json.Unmarshal(answer, &response, json.MatchCaseInsensitiveNames(true)) != nil {
		return fmt.Errorf("what answers at %s%s is no OTLP collector; check the port and the path in --otlp", c.url.Host, c.url.Path)
	}
	rejected, message := strings.Trim(string(response.PartialSuccess.Rejected), `"`), plain(response.PartialSuccess.Message)
	if rejected != "" && rejected != "0" && rejected != "null" {
		return c.retry.lost(fmt.Sprintf("the collector rejected %s of the events from %s to %s (%s)",
			plain(rejected), eventID(rows[0]), eventID(rows[len(rows)-1]), cmp.Or(message, "it gave no reason")))
	}
	if message != "" {
		c.retry.Notef("the collector warns: %s", message)
	}
	return nil
}

// reasonIn returns the message of the Status that comes with a refusal, after a colon.
func reasonIn(answer []byte) string {
	var status struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(answer, &status) != nil || status.Message == "" {
		return ""
	}
	return ": " + plain(status.Message)
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	when, _ := http.ParseTime(header) // long past, if it is no date either
	return time.Until(when)
}

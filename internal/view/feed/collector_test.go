package feed

import (
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A receiver decodes each request as the OpenTelemetry Collector does, and gives
// the answers in turn and then success.
type receiver struct {
	t       *testing.T
	mu      sync.Mutex
	answers []http.HandlerFunc
	header  http.Header
	got     []plog.Logs
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	decoded := plogotlp.NewExportRequest()
	zipped, err := gzip.NewReader(request.Body)
	if err == nil {
		body, _ := io.ReadAll(zipped)
		err = decoded.UnmarshalJSON(body)
	}
	if err != nil || request.Method != http.MethodPost || request.URL.Path != "/v1/logs" {
		r.t.Errorf("%s %s: %v", request.Method, request.URL, err)
	}
	r.header, r.got = request.Header, append(r.got, decoded.Logs())
	answer := partly(0, "")
	if len(r.answers) > 0 {
		answer, r.answers = r.answers[0], r.answers[1:]
	}
	answer(w, request)
}

func partly(rejected int64, message string) http.HandlerFunc {
	response := plogotlp.NewExportResponse()
	response.PartialSuccess().SetRejectedLogRecords(rejected)
	response.PartialSuccess().SetErrorMessage(message)
	body, _ := response.MarshalJSON()
	return status(http.StatusOK, string(body))
}

func status(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/login")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func variables(pairs map[string]string) func(string) string {
	return func(name string) string { return pairs[name] }
}

func (r *receiver) send(retry Retry, rows ...query.Row) error {
	server := httptest.NewServer(r)
	defer server.Close()
	collector, err := NewCollector(server.URL, variables(map[string]string{"OTEL_EXPORTER_OTLP_HEADERS": "Authorization = Bearer%20a+b=, x-team=red,"}), JSON, retry)
	must(r.t, err)
	return collector.Deliver(r.t.Context(), rows)
}

func TestTheCollectorDecodesEveryEvent(t *testing.T) {
	t.Parallel()
	r, rows := &receiver{t: t}, everyRow(t)
	rows[3].Origin = "fwlog/other"
	must(t, r.send(new(notes).retry(), rows...))
	for _, logs := range r.got[0].ResourceLogs().All() {
		origin, _ := logs.Resource().Attributes().Get("fwlog.origin")
		for _, record := range logs.ScopeLogs().At(0).LogRecords().All() {
			want, err := JSON(rows[0])
			must(t, err)
			if record.Body().Str() != string(want) || origin.Str() != rows[0].Origin || record.EventName() != "fwlog."+string(rows[0].Type) {
				t.Fatalf("want %s, got %s of %s", want, record.Body().Str(), origin.Str())
			}
			rows = rows[1:]
		}
	}
	if len(rows) > 0 {
		t.Errorf("%d events did not arrive", len(rows))
	}
}

func TestARecordsFields(t *testing.T) {
	t.Parallel()
	r, row := &receiver{t: t}, decision(t, events.Deny, true, "ls")
	must(t, r.send(new(notes).retry(), row))
	logs := r.got[0].ResourceLogs().At(0)
	record := logs.ScopeLogs().At(0).LogRecords().At(0)
	got := []any{
		logs.Resource().Attributes().AsRaw(), logs.ScopeLogs().At(0).Scope().Name(), record.Attributes().AsRaw(),
		record.Timestamp().AsTime(), record.ObservedTimestamp() > 0, record.SeverityNumber(), record.SeverityText(),
		r.header.Get("Authorization"), r.header.Get("X-Team"), r.header.Get("Content-Type"), r.header.Get("Content-Encoding"),
	}
	want := []any{
		map[string]any{"service.name": "fwlog", "host.name": "ana", "fwlog.origin": "fwlog/0f"},
		"fwlog",
		map[string]any{
			"fwlog.type": "decision", "fwlog.session": "s1", "fwlog.agent": "claude", "fwlog.tool": "Bash", "fwlog.verdict": "deny",
			"fwlog.enforced": "true", "fwlog.rules": "egress", "fwlog.summary": "deny Bash [egress]: ls", "fwlog.seq": int64(7), "log.record.uid": "fwlog/0f/7",
		},
		row.Time, true, plog.SeverityNumberWarn, "WARN", "Bearer a+b=", "red", "application/json", "gzip",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatTheCollectorAnswers(t *testing.T) {
	t.Parallel()
	type answers = []http.HandlerFunc
	row := decision(t, events.Allow, true, "ls")
	for name, c := range map[string]struct {
		answers           answers
		forever, skipLost bool
		// sizes counts the records in each request.
		sizes, fails, notes string
	}{
		"no body":      {answers: answers{status(204, "")}, sizes: "2"},
		"busy":         {answers: answers{status(429, ""), status(502, ""), status(503, ""), hangUp}, sizes: "22222", notes: "trying again"},
		"down":         {answers: answers{hangUp, hangUp, hangUp, hangUp, status(504, "")}, sizes: "22222", fails: "gave up"},
		"down a while": {answers: answers{hangUp, hangUp, hangUp, hangUp, hangUp}, forever: true, sizes: "222222"},
		"refused":      {answers: answers{status(400, `{"code":3,"message":"bad\u001b"}`)}, forever: true, sizes: "2", fails: `400 Bad Request: bad\x1b`},
		"broken":       {answers: answers{status(500, "")}, sizes: "2", fails: "500"},
		"redirected":   {answers: answers{status(302, "")}, sizes: "2", fails: "302"},
		"a web page":   {answers: answers{status(200, "<html>")}, sizes: "2", fails: "no OTLP collector"},
		"warned":       {answers: answers{partly(0, "slow down")}, sizes: "2", notes: "slow down"},
		"rejected":     {answers: answers{partly(1, "too old")}, forever: true, sizes: "2", fails: "rejected 1 of"},
		"as a number":  {answers: answers{status(200, `{"partial_success":{"rejected_log_records":2}}`)}, sizes: "2", fails: "rejected 2 of"},
		"skipped":      {answers: answers{partly(1, "too old")}, skipLost: true, sizes: "2", notes: "too old"},
		"too large":    {answers: answers{status(413, "")}, sizes: "211"},
		"still large":  {answers: answers{status(413, ""), status(413, "")}, sizes: "21", fails: "--skip-lost"},
	} {
		t.Run(name, func(t *testing.T) {
			r, told := &receiver{t: t, answers: c.answers}, new(notes)
			retry := told.retry()
			retry.Forever, retry.SkipLost = c.forever, c.skipLost
			if err := r.send(retry, row, row); c.fails != "" {
				wantError(t, err, c.fails)
			} else {
				must(t, err)
			}
			var sizes strings.Builder
			for _, logs := range r.got {
				fmt.Fprint(&sizes, logs.LogRecordCount())
			}
			if fwtest.Contains(t, told.String(), c.notes); sizes.String() != c.sizes {
				t.Errorf("want requests of %s, got %s", c.sizes, &sizes)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	if retryAfter("120") != 2*time.Minute || retryAfter(inAnHour) < 30*time.Minute || retryAfter("") > 0 || retryAfter("-1") > 0 {
		t.Error("a header is misread")
	}
	synctest.Test(t, func(t *testing.T) {
		start, asked := time.Now(), []time.Duration{time.Minute, 24 * time.Hour}
		must(t, new(notes).retry().Do(t.Context(), func() (err error) {
			if len(asked) > 0 {
				err, asked = temporary{errDown, asked[0]}, asked[1:]
			}
			return err
		}))
		if waited := time.Since(start); waited != time.Minute+longestAsked {
			t.Errorf("waited %s", waited)
		}
	})
}

func TestACollectorWithItsOwnAuthority(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(&receiver{t: t})
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	path := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	send := func(certificate string) error {
		collector, err := NewCollector(server.URL+"?token=hush", variables(map[string]string{"OTEL_EXPORTER_OTLP_LOGS_CERTIFICATE": certificate}), JSON, new(notes).retry())
		must(t, err)
		return collector.Deliver(t.Context(), []query.Row{decision(t, events.Allow, true, "ls")})
	}
	must(t, send(path))
	err := send("")
	if wantError(t, err, "OTEL_EXPORTER_OTLP_CERTIFICATE"); strings.Contains(err.Error(), "hush") {
		t.Errorf("the token is in %q", err)
	}
}

func TestBadSettingsAreRefusedUnquoted(t *testing.T) {
	t.Parallel()
	for address, headers := range map[string]string{
		"localhost:4318": "", "grpc://localhost": "", "http://": "", "http://me:hush@localhost": "",
		"http://localhost:1": "Authorization: hush", "http://localhost:2": "a=hush%0a", "http://localhost:3": "a=hush%",
	} {
		_, err := NewCollector(address, variables(map[string]string{"OTEL_EXPORTER_OTLP_HEADERS": headers}), JSON, Retry{})
		if err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s with %q gave %v", address, headers, err)
		}
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add("Authorization=Bearer%20x, a=b")
	f.Fuzz(func(t *testing.T, list string) {
		header, _ := parseHeaders(list)
		for name, values := range header {
			if strings.ContainsAny(name+strings.Join(values, ""), "\r\n\x00") {
				t.Errorf("%q gave %q", list, header)
			}
		}
	})
}

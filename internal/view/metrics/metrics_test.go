package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/team"
)

// scrape reads the metrics with Prometheus's own parser.
func scrape(t *testing.T, summaries ...fleet.Summary) map[string]float64 {
	t.Helper()
	var text strings.Builder
	if err := Write(&text, summaries, time.Unix(2000, 0)); err != nil {
		t.Fatal(err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			words := []string{strings.TrimPrefix(name, "fwlog_")}
			for _, label := range metric.GetLabel() {
				words = append(words, label.GetValue())
			}
			series := strings.Join(words, " ")
			if _, repeated := values[series]; repeated {
				t.Errorf("%s is there twice", series)
			}
			values[series] = metric.GetGauge().GetValue()
		}
	}
	return values
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	good := fleet.Summary{Name: "ana", Origin: "a", Size: 9, Sealed: 7, Gaps: 2, Mode: fleet.Enforce, Heard: time.Unix(1000, 0)}
	junk := fleet.Summary{Name: "ana", Origin: "a", Mode: fleet.Enforce, Fault: "junk"}
	odd := fleet.Summary{Name: "b\"} 1\n\\\xff", Origin: "b", Size: 1, Mode: fleet.Shadow}
	off := events.HookState{Agent: "claude", State: events.HooksOff}
	member := fleet.Summary{
		Name: "cy", Origin: "c", Size: 1, Role: team.Pool, Revision: 4, Waiting: 2,
		Heartbeat: &events.Pulse{Version: "v1", Hooks: []events.HookState{off, {Agent: "codex", State: events.HooksOK}, off}},
		Drift:     []fleet.Drift{{Kind: fleet.Silent}, {Kind: fleet.Paused, Acknowledged: new(team.Acknowledgement)}},
	}
	got := scrape(t, good, junk, odd, member)
	for series, want := range map[string]float64{
		"fleet_logs": 4, "fleet_audit_timestamp_seconds": 2000,
		"log_info ana a built-in": 1, "log_verified ana a": 1, "log_events ana a": 9, "log_sealed_events ana a": 7, "log_gaps ana a": 2,
		"log_enforcing ana a": 1, "log_heard_timestamp_seconds ana a": 1000,
		"log_info cy c built-in pool v1": 1, "log_retired cy c": 0, "log_policy_revision cy c": 4, "log_reviews_waiting cy c": 2,
		"log_hooks cy c claude off": 1, "log_drift cy c silent false": 1, "log_drift cy c paused true": 1,
		"log_verified ana a 2": 0, `log_enforcing b"} 1\n\\ufffd b`: 0,
	} {
		if value, there := got[series]; !there || value != want {
			t.Errorf("want %s to be %v, in %v", series, want, got)
		}
	}
	for _, unknown := range []string{"log_retired ana a", "log_sealed_timestamp_seconds ana a", "log_enforcing ana a 2", "log_heard_timestamp_seconds ana a 2"} {
		if value, there := got[unknown]; there {
			t.Errorf("%s is not known, and is given as %v", unknown, value)
		}
	}
	if logs, there := scrape(t)["fleet_logs"]; !there || logs != 0 {
		t.Error("an empty cluster is not counted")
	}
}

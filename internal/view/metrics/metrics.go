// Package metrics describes a fleet to Prometheus.
package metrics

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// A sample is a value of one log, with labels beyond those that name the log.
type sample struct {
	labels string
	value  int64
}

// logMetrics are all gauges, since a copy that is cut counts fewer than before. One
// whose value is not known has no sample.
var logMetrics = []struct {
	name, help string
	samples    func(fleet.Summary) []sample
}{
	{"info", "Always 1, with the policy's hash, and in a team the role and fwlog's version.", info},
	{"verified", "Whether the copy passes verification.", func(s fleet.Summary) []sample { return flag(s.Fault == "") }},
	{"events", "Events that have passed verification.", func(s fleet.Summary) []sample { return count(s.Size) }},
	{"sealed_events", "Events before the last seal.", func(s fleet.Summary) []sample { return count(s.Sealed) }},
	{"withheld_events", "Events that came without their details.", func(s fleet.Summary) []sample { return count(s.Withheld) }},
	{"gaps", "Gaps in the record.", func(s fleet.Summary) []sample { return count(s.Gaps) }},
	{"approver_resets", "Times that the approver was replaced without its key.", func(s fleet.Summary) []sample { return count(s.ApproverResets) }},
	{"bad_signatures", "Events that lack a good signature of the approver.", func(s fleet.Summary) []sample { return count(s.BadSignatures) }},
	{"erasures", "Times that the details of some events were erased.", func(s fleet.Summary) []sample { return count(s.Erasures) }},
	{"enforcing", "Whether verdicts are enforced, and not only recorded.", func(s fleet.Summary) []sample { return when(s.Size > 0, flag(s.Mode == fleet.Enforce)) }},
	{"left", "Whether its last commit removes a remote.", func(s fleet.Summary) []sample { return flag(s.Left) }},
	{"succeeded", "Whether a successor carries on from it.", func(s fleet.Summary) []sample { return flag(len(s.Successors) > 0) }},
	{"heard_timestamp_seconds", "When its last commit arrived, by the cluster's clock.", func(s fleet.Summary) []sample { return stamp(s.Heard) }},
	{"sealed_timestamp_seconds", "The time of the last sealed event.", func(s fleet.Summary) []sample { return stamp(s.SealedUntil) }},

	{"retired", "Whether its machine has been retired from the team.", func(s fleet.Summary) []sample { return when(s.Role != "", flag(s.Retired)) }},
	{"policy_revision", "The revision of the team's policy that it has, or 0.", func(s fleet.Summary) []sample { return count(s.Revision) }},
	{"reviews_waiting", "Its requests for review that have no answer.", func(s fleet.Summary) []sample { return count(s.Waiting) }},
	{"stops", "The team's stops that are in force there.", func(s fleet.Summary) []sample { return count(s.Stops) }},
	{"hooks", "Always 1, for the state of each agent's hooks at the last heartbeat.", hooks},
	{"drift", "Always 1, for each kind of drift that was found.", drift},
}

func info(s fleet.Summary) []sample {
	labels := label("policy", "built-in")
	if !s.Policy.IsZero() {
		labels = label("policy", s.Policy.String())
	}
	if s.Role != "" {
		labels += label("role", string(s.Role))
	}
	if s.Heartbeat != nil {
		labels += label("version", s.Heartbeat.Version)
	}
	return when(s.Size > 0, []sample{{labels, 1}})
}

func hooks(s fleet.Summary) (samples []sample) {
	if s.Heartbeat == nil {
		return nil
	}
	for _, hook := range s.Heartbeat.Hooks {
		samples = append(samples, sample{label("agent", hook.Agent) + label("state", string(hook.State)), 1})
	}
	return samples
}

func drift(s fleet.Summary) (samples []sample) {
	for _, d := range s.Drift {
		samples = append(samples, sample{label("kind", string(d.Kind)) + label("acknowledged", strconv.FormatBool(d.Acknowledged != nil)), 1})
	}
	return samples
}

func count[N int | int64 | uint64](n N) []sample { return []sample{{value: int64(n)}} }

func stamp(t time.Time) []sample { return when(!t.IsZero(), count(t.Unix())) }

func flag(set bool) []sample {
	if set {
		return count(1)
	}
	return count(0)
}

func when(known bool, samples []sample) []sample {
	if !known {
		return nil
	}
	return samples
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// label returns a label that follows another.
func label(name, value string) string {
	return "," + name + `="` + labelEscapes.Replace(term.Escape(value)) + `"`
}

// Write writes summaries in Prometheus's text format.
func Write(w io.Writer, summaries []fleet.Summary, now time.Time) error {
	out := bufio.NewWriter(w)
	begin := func(name, help string) {
		out.WriteString("# HELP " + name + " " + help + "\n# TYPE " + name + " gauge\n")
	}
	begin("fwlog_fleet_audit_timestamp_seconds", "When these figures were taken.")
	fmt.Fprintln(out, "fwlog_fleet_audit_timestamp_seconds", now.Unix())
	begin("fwlog_fleet_logs", "Logs in the cluster.")
	fmt.Fprintln(out, "fwlog_fleet_logs", len(summaries))

	names, taken := make([]string, len(summaries)), map[string]int{}
	for i, s := range summaries {
		name := label("machine", s.Name)[1:] + label("origin", s.Origin)
		// A machine can claim another's name, and the format allows a series only once.
		if taken[name]++; taken[name] > 1 {
			name += label("copy", strconv.Itoa(taken[name]))
		}
		names[i] = name
	}
	for _, metric := range logMetrics {
		name := "fwlog_log_" + metric.name
		begin(name, metric.help)
		for i, s := range summaries {
			samples := metric.samples(s)
			slices.SortFunc(samples, func(a, b sample) int { return strings.Compare(a.labels, b.labels) })
			for _, sample := range slices.Compact(samples) { // A heartbeat can name an agent twice.
				fmt.Fprintf(out, "%s{%s%s} %d\n", name, names[i], sample.labels, sample.value)
			}
		}
	}
	return out.Flush()
}

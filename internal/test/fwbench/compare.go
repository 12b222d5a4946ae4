package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// samples are one contender's runs.
type samples []sample

// compare runs the contenders in turn, so that whatever else the machine does
// falls on all alike. A first round warms the caches and does not count.
func compare(ctx context.Context, rounds int, contenders ...contender) ([]samples, error) {
	all := make([]samples, len(contenders))
	for round := range rounds + 1 {
		for i := range contenders {
			// Each goes first as often as the others.
			i = (i + round) % len(contenders)
			s, err := contenders[i](ctx)
			if err != nil {
				return nil, err
			}
			if s.stdout = nil; round > 0 {
				all[i] = append(all[i], s)
			}
		}
	}
	return all, nil
}

func (all samples) percentile(p int) time.Duration {
	times := make([]time.Duration, len(all))
	for i, s := range all {
		times[i] = s.wall
	}
	slices.Sort(times)
	return times[(len(times)-1)*p/100]
}

func (all samples) median() time.Duration { return all.percentile(50) }

func (all samples) peak() (most int64) {
	for _, s := range all {
		most = max(most, s.peak)
	}
	return most
}

// A row is one figure and its target.
type row struct {
	what, measured, baseline string
	value                    float64
	unit                     string
	// Zero means no such bound.
	atMost, atLeast float64
}

func timeRow(what string, took time.Duration, baseline string, base time.Duration, atMost float64) row {
	return row{
		what: what, measured: short(took), baseline: baseline + ", " + short(base),
		value: float64(took) / float64(base), unit: "x", atMost: atMost,
	}
}

func memoryRow(what string, size int64, atMostMB float64) row {
	return row{what: what, value: float64(size) / 1e6, unit: " MB", atMost: atMostMB}
}

func short(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}

func (r row) target() string {
	verdict := map[bool]string{true: "met", false: "MISSED"}
	switch {
	case r.atMost > 0:
		return fmt.Sprintf("at most %g%s\t%s", r.atMost, r.unit, verdict[r.value <= r.atMost])
	case r.atLeast > 0:
		return fmt.Sprintf("at least %g%s\t%s", r.atLeast, r.unit, verdict[r.value >= r.atLeast])
	}
	return "\t"
}

func printRows(w io.Writer, rows []row) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tmeasured\tagainst\tresult\ttarget\t")
	for _, r := range rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2f%s\t%s\n", r.what, r.measured, r.baseline, r.value, r.unit, r.target())
	}
	return table.Flush()
}

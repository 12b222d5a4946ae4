package ui

import (
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A chart is stacked bars of verdicts over time, in the units of an SVG in which
// a bar is 1 wide and the tallest 100 high.
type chart struct {
	Width      int
	Columns    []column
	Start, End time.Time
	Peak       int
	Label      string
}

type column struct {
	X        int
	Title    string
	URL      string
	Segments []segment
	// Untrusted is set where the session was.
	Untrusted bool
}

type segment struct {
	Class     string
	Y, Height int
}

// newChart lays out bars side by side.
func newChart(bars []query.Bar) chart {
	// Stops are one call in a hundred, and must show all the same.
	const height, minStop, minAllow = 100, 9, 3
	c := chart{Width: len(bars)}
	var total query.Counts
	for _, bar := range bars {
		c.Peak = max(c.Peak, bar.Calls())
		total = total.Plus(bar.Counts)
	}
	c.Label = "Calls over time: " + describeCounts(total)
	for x, bar := range bars {
		if x == 0 {
			c.Start = bar.Start
		}
		c.End = bar.Start
		col := column{X: x, Title: term.Time(bar.Start, time.Now()) + ": " + describeCounts(bar.Counts)}
		top, y := height-height*bar.Calls()/max(c.Peak, 1), height
		stack := func(class string, calls, size int) {
			if calls > 0 {
				y -= size
				col.Segments = append(col.Segments, segment{class, y, size})
			}
		}
		stopSize := func(calls int) int { return min(y, max(minStop, (height-2*minStop)*calls/max(c.Peak, 1))) }
		stack("deny", bar.Deny, stopSize(bar.Deny))
		stack("hold", bar.Hold, stopSize(bar.Hold))
		stack("ask", bar.Ask, stopSize(bar.Ask))
		stack("allow", bar.Allow, min(y, max(minAllow, y-top)))
		c.Columns = append(c.Columns, col)
	}
	return c
}

// HasZone reports whether any column is marked as untrusted.
func (c chart) HasZone() bool {
	return slices.ContainsFunc(c.Columns, func(col column) bool { return col.Untrusted })
}

func describeCounts(c query.Counts) string {
	return strings.TrimSuffix(term.Count(c.Calls(), "call")+", "+c.DescribeStops(), ", ")
}

// chartEdges divides the time up to now into steps of the clock, the smallest
// that reach back to first.
func chartEdges(first, now time.Time) []time.Time {
	const mostBars, fewestBars, day = 60, 12, 24 * 60
	step := day // in minutes
	for _, finer := range []int{12 * 60, 6 * 60, 3 * 60, 60, int(query.Grain / time.Minute)} {
		if now.Sub(first).Minutes() < float64((mostBars-1)*finer) {
			step = finer
		}
	}
	bars := min(max(int(now.Sub(first).Minutes())/step+2, fewestBars), mostBars)
	last := (60*now.Hour()+now.Minute())/step*step + step
	edges := make([]time.Time, bars+1)
	for i := range edges {
		edges[i] = time.Date(now.Year(), now.Month(), now.Day(), 0, last-(bars-i)*step, 0, 0, now.Location())
	}
	return edges
}

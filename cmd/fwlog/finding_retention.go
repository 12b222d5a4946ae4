package main

import (
	"fmt"

	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// mostPrunesShown keeps years of daily prunes off the screen. --json has them all.
const mostPrunesShown = 5

func (f finding) retentionFacts() (facts []fact) {
	add := func(label string, style term.Style, format string, args ...any) {
		facts = append(facts, fact{label, fmt.Sprintf(format, args...), style})
	}
	earlier := max(len(f.Prunes)-mostPrunesShown, 0)
	if earlier > 0 {
		add("pruned", term.Plain, "events 0-%d, in %s that --json lists", f.Prunes[earlier-1].Before-1, term.Count(earlier, "step"))
	}
	for _, prune := range f.Prunes[earlier:] {
		went, known := f.Retention.Went[prune.Seq]
		text := fmt.Sprintf("event %d: events %d-%d went to %s at %s", prune.Seq, went.From, prune.Before-1, query.DescribeCopy(went.Prune), exactTime(prune.Time))
		switch {
		case !known:
			text = fmt.Sprintf("event %d: the home gave up its events before %d at %s", prune.Seq, prune.Before, exactTime(prune.Time))
		case prune.Before > f.Pruned:
			text += ", and are still here; the daemon finishes that when it starts"
		case went.ByPolicy:
			text += ", as the policy asks"
		}
		add("pruned", term.Plain, "%s", text)
	}
	switch {
	case f.Retention.StateChecked:
		add("archive", term.Plain, "holds events 0-%d as they were signed, and they give the state that the home keeps", f.Pruned-1)
	case f.Retention.Archived:
		add("archive", term.Yellow, "holds events 0-%d as they were signed; another release worked out the state there, so that is not checked", f.Pruned-1)
	case f.Pruned > 0 && f.Fault == nil && len(f.Copies) == 0:
		add("pruned", term.Yellow, "the hashes and seals of events 0-%d are checked; --archive or --remote checks the events", f.Pruned-1)
	}
	for _, erasure := range f.Erasures {
		text := fmt.Sprintf("event %d: the details of %s, at %s", erasure.Seq, query.DescribeSeqs(erasure.Events), exactTime(erasure.Time))
		if reason := f.Retention.Reasons[erasure.Seq]; reason != "" {
			text += ": " + reason
		}
		add("erased", term.Yellow, "%s", text)
	}
	if left := f.Retention.Unfinished; len(left) > 0 {
		add("erased", term.Yellow, "the details of %s are still stored; the daemon finishes that when it starts", query.DescribeSeqs(left))
	}
	return facts
}

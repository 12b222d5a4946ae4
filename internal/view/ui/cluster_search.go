package ui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/view/query"
)

// pickMachines returns those with one of the names, which have commas between them, or
// with no names all. The error gives a name that picks none.
func pickMachines(logs []*machine, names string) (picked []*machine, err error) {
	if strings.Trim(names, ", ") == "" {
		return logs, nil
	}
	for name := range strings.SplitSeq(names, ",") {
		name, found := strings.TrimSpace(name), false
		for _, m := range logs {
			if log, copied := m.readable.(*copiedLog); copied && log.AnswersTo(name) {
				if found = true; !slices.Contains(picked, m) {
					picked = append(picked, m)
				}
			}
		}
		if !found && name != "" {
			err = fmt.Errorf("the cluster holds no log of %s; the Machines page lists them", name)
		}
	}
	return picked, err
}

// A fleetHaystack is some logs of a fleet, in the order in which their events arrived.
type fleetHaystack struct {
	spool   *fleet.Spool
	logs    map[*fleet.Replica]*machine
	details bool
	// end keeps out the events of logs that the request has not seen listed.
	end uint64
}

// haystack returns the logs that [pickMachines] gives for names, also as a list.
func (c *cluster) haystack(details bool, names string) (haystack, []*machine, error) {
	h := fleetHaystack{c.Mirror.Spool, map[*fleet.Replica]*machine{}, details, c.told.Load()}
	picked, err := pickMachines(c.machines(details), names)
	for _, m := range picked {
		h.logs[m.readable.(*copiedLog).Replica] = m
	}
	return h, picked, err
}

func (h fleetHaystack) size() uint64 { return h.end }

func (h fleetHaystack) search(q *inquiry) fleet.Search {
	picked := func(log *fleet.Replica) bool { return h.logs[log] != nil }
	return fleet.Search{Filter: q.filter, In: picked, Details: h.details, Shortlist: &q.shortlist}
}

func (h fleetHaystack) before(ctx context.Context, q *inquiry, end uint64, n int) (query.Page, error) {
	return h.spool.Find(ctx, h.search(q), query.Span{To: end}, true, n)
}

func (h fleetHaystack) after(ctx context.Context, q *inquiry, start uint64, n int) (query.Page, error) {
	return h.spool.Find(ctx, h.search(q), query.Span{From: start, To: max(start, h.end)}, false, n)
}

// rows puts a page in order of time, since a machine that was offline sends its past late.
func (h fleetHaystack) rows(found ...query.Row) (rows []row) {
	for _, r := range found {
		// A request that ran beside this one may have found a log that is newer.
		if m := h.logs[h.spool.Owner(r.Place)]; m != nil {
			r.Unsealed = r.Seq >= m.UnsealedFrom()
			rows = append(rows, m.rows(r)...)
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return a.Time.Compare(b.Time) })
	return rows
}

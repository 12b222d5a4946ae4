package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/ledger"
)

// appends compares the ledger with a bare write and fsync of the same event.
func (r *rig) appends(ctx context.Context) (rows []row, err error) {
	draft, err := r.typicalDecision()
	if err != nil {
		return nil, err
	}
	record, err := draft.Record(0, events.Hash{})
	if err != nil {
		return nil, err
	}
	line := slices.Concat(record.Leaf, record.Detail)
	file, err := os.Create(filepath.Join(r.scratch, "bare-appends"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	log, err := ledger.Open(ctx, filepath.Join(r.scratch, "appends"), ledger.Options{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()

	bare := func() error {
		_, err := file.Write(line)
		return errors.Join(err, file.Sync())
	}
	signed := func() error {
		_, err := log.Append(ctx, draft)
		return err
	}
	each := min(r.rounds, 200)
	runs, err := compare(ctx, 11, writers(1, each, bare), writers(1, each, signed), writers(256, each/4+1, signed))
	if err != nil {
		return nil, err
	}
	rate := func(s samples) float64 { return 1 / s.median().Seconds() }
	rateRow := func(what string, s samples, atLeast float64) row {
		return row{
			what: what, measured: fmt.Sprintf("%.0f/s", rate(s)), baseline: fmt.Sprintf("append and fsync, %.0f/s", rate(runs[0])),
			value: rate(s) / rate(runs[0]), unit: "x", atLeast: atLeast,
		}
	}
	return []row{rateRow("ledger appends, 1 writer", runs[1], 0.5), rateRow("ledger appends, 256 writers", runs[2], 10)}, nil
}

// writers is a contender whose time is that of one write, when n goroutines make
// each writes.
func writers(n, each int, write func() error) contender {
	return func(context.Context) (sample, error) {
		var all errgroup.Group
		start := time.Now()
		for range n {
			all.Go(func() (err error) {
				for i := 0; i < each && err == nil; i++ {
					err = write()
				}
				return err
			})
		}
		err := all.Wait()
		return sample{wall: time.Since(start) / time.Duration(n*each)}, err
	}
}

// typicalDecision returns the first shell call of the small log.
func (r *rig) typicalDecision() (events.Draft, error) {
	log, err := ledger.OpenReader(string(r.small))
	if err != nil {
		return events.Draft{}, err
	}
	defer log.Close()
	for ev, err := range log.Events(0, log.Head().Size) {
		if err != nil {
			return events.Draft{}, err
		}
		if ev.Type == events.TypeDecision && ev.Tool == "Bash" {
			return events.NewDraft(ev.Leaf, ev.Detail)
		}
	}
	return events.Draft{}, fmt.Errorf("%s holds no shell call; delete it", r.small)
}

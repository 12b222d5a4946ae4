package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/verify"
)

// witnessLag is how long after a required cosignature the log may go on, as the
// next one was then still on its way.
const witnessLag = time.Minute

// witnessRecords returns what the home keeps of its log's witnesses. A log that
// cannot be read has none, and whoever reads it next says why.
func (a *app) witnessRecords() []witness.Record {
	dir, err := a.home()
	if err != nil || !witness.Used(dir) {
		return nil
	}
	log, err := a.openLog()
	if err != nil {
		return nil
	}
	defer log.Close()
	return witness.Records(dir, log.Head().Origin)
}

// weighWitnesses reports the cosignatures, and misses those that are required.
func (f *finding) weighWitnesses(required []*verify.Witness, strict bool) {
	for _, c := range f.Cosignatures {
		name, _, _ := strings.Cut(c.Key, "+")
		text := fmt.Sprintf("%s cosigned events 0-%d at %s", name, c.Size-1, exactTime(c.Time))
		if f.Bundle != nil && !slices.ContainsFunc(required, func(w *verify.Witness) bool { return w.String() == c.Key }) {
			text += ", under a key that only the bundle vouches for; see --witness"
		}
		f.facts = append(f.facts, fact{"witness", text, term.Plain})
	}
	for _, w := range required {
		var latest verify.Cosignature
		for _, c := range f.Cosignatures {
			if c.Key == w.String() && c.Size > latest.Size {
				latest = c
			}
		}
		switch {
		case latest.Size == 0:
			f.Problems = append(f.Problems, fmt.Sprintf("there is no good cosignature under the key given for %s", w.Name()))
		case latest.Size < f.Size && (strict || f.LastTime.Sub(latest.Time) > witnessLag):
			f.Problems = append(f.Problems, fmt.Sprintf("%s has not cosigned events %d-%d", w.Name(), latest.Size, f.Size-1))
		default:
			continue
		}
		f.advice = "on the log's machine, 'fwlog witness sync' asks for a cosignature of the latest head"
	}
}

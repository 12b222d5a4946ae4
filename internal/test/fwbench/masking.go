package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/fwlog/fwlog/internal/test/vaulttest"
	"github.com/fwlog/fwlog/vault"
)

// masking measures how fast a program's output passes a masker of 100 values.
func (r *rig) masking(ctx context.Context) (rows []row, err error) {
	values, byRef := vaulttest.HundredValues(), map[vault.Ref][]byte{}
	for i, value := range values {
		byRef[vault.Ref{Name: fmt.Sprint(i)}] = []byte(value)
	}
	masker := vault.NewMasker(io.Discard, byRef)
	defer func() { err = errors.Join(err, masker.Close()) }()
	outputs := vaulttest.Outputs(values)
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		text := outputs[name]
		runs, err := compare(ctx, min(r.rounds, 51), func(context.Context) (s sample, err error) {
			began := time.Now()
			for piece := range slices.Chunk(text, 32<<10) { // as a pipe gives them
				if _, err := masker.Write(piece); err != nil {
					return s, err
				}
			}
			return sample{wall: time.Since(began)}, nil
		}, hashing([]string{string(text)}))
		if err != nil {
			return nil, err
		}
		rows = append(rows, rateRow("masking, "+name, len(text), runs, 200))
	}
	return rows, nil
}

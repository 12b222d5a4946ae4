// Command generate writes the test vectors into the current folder. Keys and
// salts are random, so it leaves alone every vector that exists: once released,
// they are frozen.
//
//	cd testvectors && go run ./generate
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/ledger"
)

func main() {
	log.SetFlags(0)
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	if missing("logs") {
		return errors.New("run this in the folder testvectors")
	}
	scratch, err := os.MkdirTemp("", "fwlog-vectors")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	good := goodLog()
	vectors, err := logVectors(good)
	if err != nil {
		return err
	}
	for name, v := range vectors {
		if err := writeNew(filepath.Join("logs", name+".json"), v); err != nil {
			return err
		}
	}
	for name, v := range checkVectors() {
		if err := writeNew(filepath.Join("checks", name+".json"), v); err != nil {
			return err
		}
	}
	proofs, err := prove(good, filepath.Join(scratch, "proofs"))
	if err != nil {
		return err
	}
	return writeNew("proofs.json", proofs)
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// maxPlain is the size above which a file is compressed. Only the vectors for the
// format's limits reach it, and they are mostly padding.
const maxPlain = 32 << 10

func writeNew[T any](path string, v T) error {
	if !missing(path) || !missing(path+".gz") {
		return nil
	}
	data, err := json.Marshal(v, jsontext.WithIndent("  "), json.Deterministic(true))
	if err != nil {
		return err
	}
	if data = append(data, '\n'); len(data) <= maxPlain {
		return os.WriteFile(path, data, 0o644)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(data); err != nil {
		return err
	}
	return errors.Join(w.Close(), os.WriteFile(path+".gz", packed.Bytes(), 0o644))
}

type proofSet struct {
	Key         string        `json:"key"`
	Head        string        `json:"head"`
	Inclusion   []inclusion   `json:"inclusion"`
	Consistency []consistency `json:"consistency"`
}

type inclusion struct {
	Seq   uint64        `json:"seq"`
	Leaf  string        `json:"leaf"`
	Proof []events.Hash `json:"proof"`
}

type consistency struct {
	OldHead string        `json:"old_head"`
	Proof   []events.Hash `json:"proof"`
}

// prove has a real ledger prove every event and head of log against the last.
func prove(log *forge.Log, dir string) (proofSet, error) {
	done, err := ledger.Restore(context.Background(), dir, ledger.Options{}, forge.Each(log.Commits), nil)
	if err != nil {
		return proofSet{}, err
	}
	// A new home lacks the log's keys, so it keeps the log as evidence.
	r, err := ledger.OpenReader(filepath.Join(done.Evidence, "copy"))
	if err != nil {
		return proofSet{}, err
	}
	set, size := proofSet{Key: r.Key(), Head: string(r.Head().Note)}, r.Head().Size
	var seq uint64
	for _, commit := range log.Commits {
		for _, record := range commit.Records {
			proof, err := r.InclusionProof(seq, size)
			if err != nil {
				return proofSet{}, err
			}
			set.Inclusion = append(set.Inclusion, inclusion{seq, string(record.Leaf), proof})
			seq++
		}
		proof, err := r.ConsistencyProof(seq, size)
		if err != nil {
			return proofSet{}, err
		}
		set.Consistency = append(set.Consistency, consistency{string(commit.Head), proof})
	}
	return set, nil
}

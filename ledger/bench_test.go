package ledger

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/verify"
)

var benchEvents = flag.Uint64("events", 100_000, "the size of the log in BenchmarkLog")

func typicalEvent() events.Draft {
	return forge.Draft(events.Leaf{
		Session: "0b5e7f0c-3b0a-4a43-9d3e-6f1f6a2d8c11", Agent: "claude",
		Tool: "Bash", Call: "toolu_01A09q90qw90lq917835lq9", Verdict: events.Allow, Enforced: true,
	}, &events.Custom{Type: "example.call", JSON: []byte(`{"command":"` + strings.Repeat("go test ./... ", 20) + `"}`)})
}

// Compare each with "bare", a write and an fsync of as many bytes.
func BenchmarkAppend(b *testing.B) {
	draft := typicalEvent()
	b.Run("bare", func(b *testing.B) {
		file, err := os.Create(home(b.TempDir()).path("bare"))
		ok(b, err)
		defer file.Close()
		data := make([]byte, 1000)
		for b.Loop() {
			_, err := file.Write(data)
			ok(b, errors.Join(err, file.Sync()))
		}
	})
	for _, writers := range []int{1, 256} {
		b.Run(fmt.Sprint(writers, " writers"), func(b *testing.B) {
			l := open(b, home(b.TempDir()))
			var (
				started atomic.Int64
				work    sync.WaitGroup
			)
			b.ResetTimer()
			for range writers {
				work.Go(func() {
					for started.Add(1) <= int64(b.N) {
						if _, err := l.Append(b.Context(), draft); err != nil {
							b.Error(err)
						}
					}
				})
			}
			work.Wait()
			b.StopTimer()
		})
	}
}

// Compare "verify" with "sha256", and the others across values of -events.
func BenchmarkLog(b *testing.B) {
	log, draft := forge.New(), typicalEvent()
	for log.Head().Size < *benchEvents {
		log.Append(draft).Append(draft, draft)
	}
	h, size := homeOf(b, log), log.Head().Size
	ok(b, open(b, h).Close())
	run := func(name string, once func(b *testing.B) error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				ok(b, once(b))
			}
		})
	}
	run("sha256", func(*testing.B) error {
		paths, err := h.store().Files()
		for _, path := range paths {
			file, openErr := os.Open(path)
			_, copyErr := io.Copy(sha256.New(), file)
			err = errors.Join(err, openErr, copyErr, file.Close())
		}
		return err
	})
	run("verify", func(b *testing.B) error {
		_, err := Verify(b.Context(), string(h), verify.Options{})
		return err
	})
	run("open", func(b *testing.B) error { return open(b, h).Close() })
	run("tail", func(b *testing.B) (err error) {
		for _, failure := range reader(b, h).Events(size-20, size) {
			err = errors.Join(err, failure)
		}
		return err
	})
	run("prove", func(b *testing.B) error {
		_, err := reader(b, h).InclusionProof(size/3, size)
		return err
	})
}

package testvectors

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

type vector struct {
	Description string   `json:"description"`
	Key         string   `json:"key"`
	Anchors     []string `json:"anchors"`
	Expect      result   `json:"expect"`
	Commits     [][]byte `json:"commits"`
}

type result struct {
	Fault         string   `json:"fault"`
	Intact        uint64   `json:"intact"`
	Sealed        uint64   `json:"sealed"`
	Gaps          []uint64 `json:"gaps"`
	BadSignatures []uint64 `json:"bad_signatures"`
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load[T any](t *testing.T, path string) (v T) {
	t.Helper()
	data, err := os.ReadFile(path)
	ok(t, err)
	ok(t, json.Unmarshal(data, &v, json.RejectUnknownMembers(true)))
	return v
}

func eachVector(t *testing.T, test func(*testing.T, vector)) {
	t.Helper()
	entries, err := os.ReadDir("logs")
	if ok(t, err); len(entries) == 0 {
		t.Fatal("no vectors")
	}
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) { test(t, load[vector](t, filepath.Join("logs", entry.Name()))) })
	}
}

func TestLogs(t *testing.T) {
	eachVector(t, func(t *testing.T, v vector) {
		opts := verify.Options{Key: v.Key}
		for _, note := range v.Anchors {
			head, err := signer.ParseHead([]byte(note))
			ok(t, err)
			opts.Anchors = append(opts.Anchors, verify.Anchor{Head: head, Source: "the anchor"})
		}
		report, err := verify.Log(t.Context(), func(yield func(events.Commit, error) bool) {
			for _, data := range v.Commits {
				if !yield(events.ParseCommit(data)) {
					return
				}
			}
		}, opts)

		got := result{Intact: report.Size, Sealed: report.Sealed}
		for _, gap := range report.Gaps {
			got.Gaps = append(got.Gaps, gap.Seq)
		}
		for _, bad := range report.BadSignatures {
			got.BadSignatures = append(got.BadSignatures, bad.Seq)
		}
		if fault, bad := errors.AsType[*verify.Fault](err); bad {
			got = result{Fault: string(fault.Kind), Intact: fault.Intact}
			t.Log(fault)
		} else {
			ok(t, err)
		}
		if diff := cmp.Diff(v.Expect, got); diff != "" {
			t.Errorf("%s\n%s", v.Description, diff)
		}
	})
}

// A stranger learns from the table which events need a signature.
func TestTheFormatListsEveryType(t *testing.T) {
	doc, err := os.ReadFile("../docs/format.md")
	ok(t, err)
	signed := map[events.Signing]string{events.AlwaysSigned: "always ", events.SignedOnceEnrolled: "once enrolled "}
	critical := map[bool]string{true: "yes "}
	for _, typ := range fwtest.EventTypes(t) {
		draft, err := events.NewDraft(events.Leaf{}, &events.Custom{Type: typ})
		ok(t, err)
		row := fmt.Sprintf("(?m)^\\| `%s` \\|[^|]*\\| %s\\| %s\\|$", regexp.QuoteMeta(string(typ)), critical[draft.Leaf.Critical], signed[typ.Signing()])
		if !regexp.MustCompile(row).Match(doc) {
			t.Errorf("docs/format.md has no row like %s", row)
		}
	}
}

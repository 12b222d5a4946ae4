package testvectors

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

type vector struct {
	Description string            `json:"description"`
	Key         string            `json:"key"`
	Anchors     []string          `json:"anchors"`
	Witnesses   []string          `json:"witnesses"`
	Expect      result            `json:"expect"`
	Commits     [][]byte          `json:"commits"`
	Bundle      string            `json:"bundle"`
	Proof       string            `json:"proof"`
	Home        map[string][]byte `json:"home"`
}

type result struct {
	Fault         string   `json:"fault"`
	Intact        uint64   `json:"intact"`
	Sealed        uint64   `json:"sealed"`
	Gaps          []uint64 `json:"gaps"`
	BadSignatures []uint64 `json:"bad_signatures"`
	Unvouched     bool     `json:"unvouched"`
	Unchecked     bool     `json:"unchecked"`
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load[T any](t *testing.T, path string) (v T) {
	t.Helper()
	file, err := os.Open(path)
	ok(t, err)
	defer file.Close()
	var text io.Reader = file
	if filepath.Ext(path) == ".gz" {
		text, err = gzip.NewReader(file)
		ok(t, err)
	}
	ok(t, json.UnmarshalRead(text, &v, json.RejectUnknownMembers(true)))
	return v
}

func eachVector(t *testing.T, dir string, test func(t *testing.T, name string, v vector)) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if ok(t, err); len(entries) == 0 {
		t.Fatal("no vectors")
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		t.Run(path, func(t *testing.T) { test(t, entry.Name(), load[vector](t, path)) })
	}
}

func TestFwlogAgrees(t *testing.T) {
	for _, dir := range []string{"logs", "checks"} {
		eachVector(t, dir, func(t *testing.T, _ string, v vector) {
			report, err := fwlogVerify(t, v)
			got := result{Intact: report.Size, Sealed: report.Sealed, Unvouched: report.Unvouched()}
			for _, gap := range report.Gaps {
				got.Gaps = append(got.Gaps, gap.Seq)
			}
			for _, bad := range report.BadSignatures {
				got.BadSignatures = append(got.BadSignatures, bad.Seq)
			}
			switch fault, bad := errors.AsType[*verify.Fault](err); {
			case bad:
				got = result{Fault: string(fault.Kind), Intact: fault.Intact}
				t.Log(fault)
			case errors.Is(err, verify.ErrAnchorSkipped):
				got = result{Unchecked: true}
			default:
				ok(t, err)
			}
			if diff := cmp.Diff(v.Expect, got); diff != "" {
				t.Errorf("%s\n%s", v.Description, diff)
			}
		})
	}
}

func fwlogVerify(t *testing.T, v vector) (report verify.BundleReport, err error) {
	opts := verify.Options{Key: v.Key}
	for _, note := range v.Anchors {
		head, err := signer.ParseHead([]byte(note))
		ok(t, err)
		opts.Anchors = append(opts.Anchors, verify.Anchor{Head: head, Source: "the anchor"})
	}
	for _, key := range v.Witnesses {
		witness, err := verify.ParseWitness(key)
		ok(t, err)
		opts.Witnesses = append(opts.Witnesses, witness)
	}
	switch {
	case v.Bundle != "":
		return verify.Bundle(t.Context(), strings.NewReader(v.Bundle), opts)
	case v.Proof != "":
		var proved verify.Inclusion
		if proved, err = verify.Proof(strings.NewReader(v.Proof), v.Key); err == nil {
			report.Size = proved.Head.Size
			_, err = proved.Anchored(opts.Anchors)
		}
	case v.Home != nil:
		dir := t.TempDir()
		for name, data := range v.Home {
			ok(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
			ok(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
		report.Report, err = ledger.Verify(t.Context(), dir, opts)
	default:
		report.Report, err = verifyFrames(t, v.Commits, opts)
	}
	return report, err
}

// verifyFrames reports a bad frame to the checker, as a home and a cluster do.
func verifyFrames(t *testing.T, frames [][]byte, opts verify.Options) (verify.Report, error) {
	checker, err := verify.New(opts)
	ok(t, err)
	for _, data := range frames {
		commit, err := events.ParseCommit(data)
		if err != nil {
			return verify.Report{}, checker.Fail(verify.Malformed, err.Error())
		}
		if err := checker.Add(commit); err != nil {
			return verify.Report{}, err
		}
	}
	return checker.Finish()
}

// A stranger learns from the table which events need a signature.
func TestTheFormatListsEveryType(t *testing.T) {
	doc, err := os.ReadFile("../docs/format.md")
	ok(t, err)
	signed := map[events.Signing]string{events.AlwaysSigned: "always ", events.SignedOnceEnrolled: "once enrolled "}
	critical := map[bool]string{true: "yes "}
	for _, typ := range fwtest.EventTypes(t) {
		empty, err := events.Draft{Leaf: events.Leaf{Type: typ}, Detail: []byte("{}")}.Event(0)
		ok(t, err)
		draft, err := events.NewDraft(events.Leaf{}, empty.Detail)
		ok(t, err)
		row := fmt.Sprintf("(?m)^\\| `%s` \\|[^|]*\\| %s\\| %s\\|$", regexp.QuoteMeta(string(typ)), critical[draft.Leaf.Critical], signed[typ.Signing()])
		if !regexp.MustCompile(row).Match(doc) {
			t.Errorf("docs/format.md has no row like %s", row)
		}
	}
}

package ui

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

func TestACopyIsVerifiedOnlyWithItsAnchor(t *testing.T) {
	s := newSite(t)
	s.call("s", "ls", events.Outcome{})
	reader, err := ledger.OpenReader(s.dir)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	var text bytes.Buffer
	if _, err := ledger.ExportCopy(t.Context(), &text, reader.Commits(0), ledger.ExportOptions{}); err != nil {
		t.Fatal(err)
	}
	show := func(anchors ...verify.Anchor) (pages string, proof int) {
		trust := verify.Options{Key: reader.Key(), Anchors: anchors}
		bundle, err := query.OpenBundle(t.Context(), bytes.NewReader(text.Bytes()), trust)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { bundle.Close() })
		s.serve(func(Log) Log { return BundleLog(bundle, trust) })
		s.settle()
		resp, _ := s.request(s.client, http.MethodGet, "", "/proof/1")
		return s.get("/record") + s.get("/session?id=s") + s.get("/event/1") + s.get("/waiting"), resp.StatusCode
	}

	pages, proof := show()
	if fwtest.Contains(t, pages, "nothing vouches for its end", ">unsealed<", "could have written it"); strings.Contains(pages, ">Verified<") || proof != http.StatusConflict {
		t.Errorf("with no anchor, the proof gives %d, and the pages:\n%s", proof, pages)
	}
	lacks(t, pages, "Nothing waits", "no stops", "No warnings")
	pages, proof = show(verify.Anchor{Head: reader.Head()})
	if fwtest.Contains(t, pages, ">Verified<", "Nothing waits", "no stops", "No warnings"); strings.Contains(pages, ">unsealed<") || proof != http.StatusOK {
		t.Errorf("with its anchor, the proof gives %d, and the pages:\n%s", proof, pages)
	}
}

package health

import (
	"context"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// staleIndex is the age of its newest advisory at which an index is old. OSV adds some every day.
const staleIndex = 7 * 24 * time.Hour

func (e *exam) packages(context.Context) []Finding {
	const update = "run: fwlog packages update"
	index := e.State.PackageIndex
	switch {
	case e.StateErr != nil:
		return nil // the check of the log says so
	case index.Digest == events.Hash{}:
		return []Finding{warning(update, "there is no index of malicious packages, so none is refused")}
	}
	if err := packages.NewStore(string(e.Home)).Verify(index.Digest); err != nil {
		return []Finding{failure(update, "%v, so installs cannot be checked", err)}
	}
	var findings []Finding
	if age := e.Now.Sub(index.Newest); index.Newest.IsZero() {
		findings = append(findings, warning(update, "the index of malicious packages may be old: its advisories have no dates"))
	} else if age > staleIndex {
		findings = append(findings, warning(update, "the index of malicious packages is old: its newest advisory is from %s", term.Ago(index.Newest, e.Now)))
	}
	total, lacking := 0, []string{}
	for _, ecosystem := range packages.Ecosystems {
		if total += index.Packages[string(ecosystem)]; index.Packages[string(ecosystem)] == 0 {
			lacking = append(lacking, string(ecosystem))
		}
	}
	if len(lacking) > 0 {
		findings = append(findings, warning(update, "the index of malicious packages lists nothing for %s", strings.Join(lacking, ", ")))
	}
	if len(findings) > 0 {
		return findings
	}
	return []Finding{passed("the index lists %s, as of %s", term.Count(total, "malicious package"), term.Ago(index.Newest, e.Now))}
}

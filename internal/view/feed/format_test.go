package feed

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ocsf/ocsf-toolkit/eventschema"
	"github.com/ocsf/ocsf-toolkit/jsonio"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/query"
)

func rowOf(t *testing.T, record events.Record) query.Row {
	t.Helper()
	row, ok := match(new(query.Filter), record)
	if !ok {
		t.Fatalf("no row for %s", record.Leaf)
	}
	row.Machine, row.Origin = "ana", "fwlog/0f"
	return row
}

func newRow(t *testing.T, seq uint64, leaf events.Leaf, detail events.Detail) query.Row {
	t.Helper()
	draft, err := events.NewDraft(leaf, detail)
	must(t, err)
	record, err := draft.Record(seq, events.Hash{})
	must(t, err)
	return rowOf(t, record)
}

func decision(t *testing.T, verdict events.Verdict, enforced bool, command string) query.Row {
	leaf := events.Leaf{
		Time: time.Unix(1_800_000_000, 0), Session: "s1", Agent: "claude", Tool: "Bash", Call: "c1",
		Verdict: verdict, Enforced: enforced, Rules: []string{"egress"},
	}
	send := events.Effect{Kind: events.EffectSend, Host: "paste.example"}
	return newRow(t, 7, leaf, &events.Decision{Facts: events.Facts{Command: command, Effects: []events.Effect{send, send, {Kind: events.EffectRun}}}})
}

func everyRow(t *testing.T) (rows []query.Row) {
	for _, record := range fwtest.EveryEvent(t) {
		rows = append(rows, rowOf(t, record))
	}
	for _, verdict := range query.Verdicts {
		rows = append(rows, decision(t, verdict, true, "ls \x00\xff"), decision(t, verdict, false, "ls"))
	}
	return append(rows, newRow(t, 8, events.Leaf{}, &events.Result{Status: events.Succeeded}))
}

// OCSF's own validator comes with the compiled schema.
func TestOCSFOfEveryEventIsValid(t *testing.T) {
	t.Parallel()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/ocsf/ocsf-toolkit").Output()
	must(t, err)
	schema, err := eventschema.New(filepath.Join(strings.TrimSpace(string(dir)), "test", "schema_v"+ocsfVersion+".json"))
	must(t, err)
	validator, err := schema.NewEventProcessorPipeline(eventschema.NewValidation())
	must(t, err)
	issues := func(line []byte) []eventschema.ProcessingIssue {
		event, err := jsonio.DecodeObject(bytes.NewReader(line))
		must(t, err)
		result, err := validator.ProcessEvent(event)
		must(t, err)
		return append(result.Validation.Errors, result.Validation.Warnings...)
	}
	for _, row := range everyRow(t) {
		line, err := OCSF(row)
		must(t, err)
		if found := issues(line); len(found) > 0 {
			t.Fatalf("%s\n%+v", line, found)
		}
		if len(issues(bytes.Replace(line, []byte(`"severity_id"`), []byte(`"severity_no"`), 1))) == 0 {
			t.Fatal("the validator finds nothing wrong with a misspelt member")
		}
	}
}

func TestOCSFSaysWhatHappenedToACall(t *testing.T) {
	t.Parallel()
	for want, row := range map[string]query.Row{
		`"action_id":1,"disposition_id":1,`:                    decision(t, events.Allow, true, "ls"),
		`"action_id":99,"action":"Asked",`:                     decision(t, events.Ask, true, "ls"),
		`"action_id":2,"disposition_id":2,`:                    decision(t, events.Hold, true, "ls"),
		`"action_id":3,"disposition_id":15,`:                   decision(t, events.Deny, false, "ls"),
		`"action_id":2,`:                                       decision(t, "from a later release", true, "ls"),
		`"Medium","message":"deny Bash [egress]: ls"`:          decision(t, events.Deny, true, "ls"),
		`"Low","message":"(deny) Bash [egress]: ls"`:           decision(t, events.Deny, false, "ls"),
		`"resources":[{"name":"paste.example","type":"send"}]`: decision(t, events.Deny, true, "ls"),
		`"status_id":2`:                                        newRow(t, 8, events.Leaf{}, &events.Result{Status: events.Failed}),
		`"Medium","message":"log.erase`:                        newRow(t, 8, events.Leaf{Erases: []uint64{7}}, &events.Erase{}),
		`"message":"result: `:                                  newRow(t, 8, events.Leaf{}, &events.Result{}),
		`"High"`:                                               newRow(t, 8, events.Leaf{Gap: &events.Gap{Lost: 2}}, &events.GapDetail{}),
	} {
		line, err := OCSF(row)
		must(t, err)
		own, err := JSON(row)
		must(t, err)
		fwtest.Contains(t, string(line), want, `"unmapped":{"fwlog":`+string(own))
	}
}

func TestADetailThatCannotBeDecodedStillGoesOutAsItsLeaf(t *testing.T) {
	t.Parallel()
	record := decision(t, events.Deny, true, "ls").Record
	record.Detail = []byte(`{"command":7}`)
	line, err := JSON(rowOf(t, record))
	must(t, err)
	fwtest.Contains(t, string(line), `"verdict":"deny"`, `"detail":null`)
}

package agent

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge"
)

// With no daemon to ask, fwhook lets through every event that its own lists lack.
func TestFwhookKnowsEveryAgentsCallsAndResults(t *testing.T) {
	if got := slices.Sorted(maps.Keys(adapters)); !slices.Equal(got, slices.Sorted(slices.Values(append(Names(), Generic)))) {
		t.Errorf("the adapters are %v, and the names %v", got, Names())
	}
	for name, adapter := range adapters {
		if !wire.IsAgent(string(name)) {
			t.Errorf("wire.IsAgent lacks %s", name)
		}
		for event, kind := range adapter.kinds {
			if wire.MayBeToolCall(event) != (kind == judge.BeforeTool) || wire.IsResult(event) != (kind == judge.AfterTool || kind == judge.Content) {
				t.Errorf("%s's %s is of the kind %q, which wire.MayBeToolCall and wire.IsResult do not say", name, event, kind)
			}
		}
	}
}

func TestFwhookForwardsEveryVariableThatAnAdapterReads(t *testing.T) {
	paths, _ := filepath.Glob("*.go")
	read, found := regexp.MustCompile(`\.getenv\("(\w+)"\)`), 0
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range read.FindAllStringSubmatch(string(source), -1) {
			if found++; len(wire.Forwarded([]string{match[1] + "=1"})) == 0 {
				t.Errorf("%s reads %s, which wire.Forwarded drops", path, match[1])
			}
		}
	}
	if found == 0 {
		t.Error("found no variable that is read")
	}
}

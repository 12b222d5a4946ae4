package fwtest

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/fwlog/fwlog/events"
)

// EventTypes returns every type that package events declares. It reads them from
// the source, so that a test over all types meets a new one unasked.
func EventTypes(t testing.TB) (types []events.Type) {
	t.Helper()
	root, err := ModuleRoot()
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(root, "events", "*.go"))
	declared := regexp.MustCompile(`(?m)^(?:const |\t)Type\w+ +Type = "(.+)"`)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declared.FindAllSubmatch(source, -1) {
			types = append(types, events.Type(match[1]))
		}
	}
	if len(types) == 0 {
		t.Fatal("found no event types")
	}
	return types
}

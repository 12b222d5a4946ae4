package query

import (
	"fmt"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func describeScan(d *events.WorkspaceScan) string {
	var serious []string
	for _, file := range d.Files {
		if len(file.Serious) > 0 {
			serious = append(serious, withRules(file))
		}
	}
	return term.Count(len(d.Files), "start-up file") + " in " + d.Dir + after("; serious: ", firstFew(serious))
}

func describeDrift(d *events.WorkspaceDrift) string {
	changes := make([]string, len(d.Files))
	for i, file := range d.Files {
		switch {
		case file.Added:
			changes[i] = "new " + withRules(file)
		case file.Content.IsZero():
			changes[i] = "removed " + file.Path
		default:
			changes[i] = "changed " + withRules(file)
		}
	}
	return firstFew(changes) + " in " + d.Dir
}

func withRules(file events.StartupFile) string {
	if len(file.Serious) == 0 {
		return file.Path
	}
	return file.Path + " (" + strings.Join(file.Serious, ", ") + ")"
}

func firstFew(items []string) string {
	const few = 5
	if len(items) <= few {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:few], ", "), len(items)-few)
}

func describeAppeared(exit *events.SandboxExit) string {
	text := after("; new or changed start-up files: ", strings.Join(exit.Appeared, ", "))
	if exit.MoreAppeared > 0 {
		text += fmt.Sprintf(" and %d more", exit.MoreAppeared)
	}
	return text
}

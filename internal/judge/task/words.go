package task

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// MaxSendBacks is how often one session is sent back to work under one contract.
const MaxSendBacks = 2

// An Audience is the agent that a message is for.
type Audience struct {
	// Fwlog is the command line by which it starts fwlog.
	Fwlog string
	// NoExitStatus is set when it does not report how a command ended.
	NoExitStatus bool
	// Sandboxed is set inside 'fwlog run --sandbox', where no 'fwlog task' command works.
	Sandboxed bool
}

// canShow reports whether the agent has a way to give a piece of evidence.
func (a Audience) canShow(need policy.Requirement) bool {
	return need.Grade != policy.Person && (!a.Sandboxed || need.Grade == policy.Seen && !a.NoExitStatus)
}

// CanShowMore reports whether the agent has a way to give any of the evidence that is missing.
func (a Audience) CanShowMore(c *policy.Contract, s Status) bool {
	return slices.ContainsFunc(s.Missing(), func(name string) bool {
		need, _ := c.Requirement(name)
		return a.canShow(need)
	})
}

// Brief tells an agent of its contract.
func (a Audience) Brief(c *policy.Contract) string {
	lines := slices.Concat(
		[]string{"fwlog: the person has set a contract for the task in this workspace."},
		prose(c),
		listed("Change only these, and tests or new files beside them", c.Scope),
		listed("Forbidden", spell(c.Forbid)),
		listed("Only with the person's yes", spell(c.Ask)),
	)
	if len(c.Evidence) > 0 {
		lines = append(lines, "The task is done when this evidence is there, from after your last change:")
	}
	for _, need := range c.Evidence {
		lines = append(lines, "- "+need.Name+": "+a.howToShow(need))
	}
	return strings.Join(append(lines, a.advice(c)...), "\n")
}

func prose(c *policy.Contract) []string {
	return slices.Concat([]string{"Objective: " + c.Objective}, listed("You must", c.Must), listed("You must not", c.MustNot))
}

// listed returns a line of items, or no line if there are none.
func listed(lead string, items []string) []string {
	if len(items) == 0 {
		return nil
	}
	return []string{lead + ": " + strings.Join(items, "; ")}
}

// SendBack tells an agent that wants to stop what is still missing. It repeats the
// prose, which a compaction that no hook saw may have lost.
func (a Audience) SendBack(c *policy.Contract, s Status) string {
	lines := slices.Concat([]string{"fwlog: the task is not done yet."}, prose(c), []string{"This evidence is still wanted:"})
	for _, item := range s.Evidence {
		if need, _ := c.Requirement(item.Name); item.State != Fresh {
			why := ""
			if item.Why != "" {
				why = " (" + term.Escape(item.Why) + ")"
			}
			lines = append(lines, fmt.Sprintf("- %s: %s%s. To show it: %s", item.Name, item.State, why, a.howToShow(need)))
		}
	}
	lines = append(lines, a.advice(c)...)
	return strings.Join(append(lines, "If that cannot be done, tell the person why, and do not say that the task is done."), "\n")
}

func (a Audience) howToShow(need policy.Requirement) string {
	switch {
	case need.Grade == policy.Person:
		return "only the person can give this"
	case !a.canShow(need) && need.Grade == policy.Artifact:
		return "name the file to the person, who must record it outside this sandbox"
	case !a.canShow(need):
		return "run `" + need.Command.Text + "`, and then tell the person to run `fwlog task verify` outside this sandbox"
	case need.Grade == policy.Artifact:
		return "run `" + a.Fwlog + " task evidence add " + term.Quote(need.Name) + " --artifact FILE`, with a FILE that is temporary or that git ignores"
	case a.NoExitStatus:
		return "run `" + a.Fwlog + " task verify`, which runs " + need.Command.Text
	}
	return "run `" + need.Command.Text + "`"
}

func (a Audience) advice(c *policy.Contract) []string {
	switch {
	case len(c.Commands()) == 0:
		return nil
	case a.NoExitStatus:
		return []string{"This agent does not tell fwlog a command's exit status, so running the command yourself does not count."}
	}
	advice := "Run each command as written, in the workspace's root and in the foreground, with no pipe, || or ; after it."
	if !a.Sandboxed {
		advice += " `" + a.Fwlog + " task verify` runs them all."
	}
	return []string{advice}
}

func spell(list []policy.Restriction) (words []string) {
	for _, r := range list {
		words = append(words, r.String())
	}
	return words
}

// Verdict sums the status up in a few of fwlog's own words.
func (s Status) Verdict() string {
	switch {
	case len(s.Evidence) == 0:
		return "the contract asks for no evidence"
	case s.Complete:
		return "complete"
	}
	return fmt.Sprintf("incomplete: %d of %d fresh", len(s.Evidence)-len(s.Missing()), len(s.Evidence))
}

// History says in fwlog's own words what has happened to the task.
func (s Status) History() string {
	text := fmt.Sprintf("%s mode; started in event %d", s.Mode, s.Task)
	if s.SentBack > 0 {
		text += "; " + term.Count(s.SentBack, "send-back")
	}
	if s.LastStop == events.TaskIncomplete {
		text += "; the agent last stopped with it incomplete"
	} else if s.LastStop == events.TaskWaiting && !s.Complete {
		text += "; the agent last stopped to wait for a person"
	}
	if s.Ended != 0 {
		text += fmt.Sprintf("; ended in event %d", s.Ended)
	}
	return text
}

// Basis puts the item's grade into fwlog's own words.
func (i Item) Basis() string {
	switch {
	case i.Grade == policy.Person && i.State == Missing:
		return "needs a person's word"
	case i.Grade == policy.Person:
		return "a person's word"
	case i.Grade == policy.Artifact && i.State == Missing:
		return "needs an artifact"
	case i.Grade == policy.Artifact:
		return "an artifact, hashed"
	case i.State == Missing:
		return "needs to be seen"
	case i.Session == "":
		return "seen by task verify"
	}
	return "seen by a hook"
}

// What says which command, file or word the item is. It is logged text.
func (i Item) What() string {
	switch {
	case i.Artifact.Path != "":
		return fmt.Sprintf("%s (SHA-256 %.12s)", i.Artifact.Path, i.Artifact.SHA256)
	case i.Word != "":
		return i.Word
	}
	return i.Command
}

// Write writes the status for a terminal.
func (s Status) Write(w io.Writer, screen term.Screen) error {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\nIn %s; %s\n\n", screen.Paint(term.Bold, term.Escape(s.Objective)), term.Escape(s.Workspace), s.History())
	if len(s.Evidence) > 0 {
		table := term.NewTable("EVIDENCE", "STATE", "GRADE", "EVENT", "WHAT")
		for _, item := range s.Evidence {
			table.Add(item.Name, string(item.State), item.Basis(), item.EventText(), item.What())
		}
		_ = table.Write(&out, screen) // a builder takes all
		out.WriteByte('\n')
	}
	for _, item := range s.Evidence {
		if item.Why != "" {
			fmt.Fprintln(&out, term.Escape(item.Name+": "+item.Why))
		}
	}
	style := term.Yellow
	if s.Complete {
		style = term.Green
	}
	fmt.Fprintln(&out, screen.Paint(style, s.Verdict()))
	_, err := io.WriteString(w, out.String())
	return err
}

// EventText is the item's event for a table, and empty if it has none.
func (i Item) EventText() string {
	if i.Event == 0 {
		return ""
	}
	return fmt.Sprint(i.Event)
}

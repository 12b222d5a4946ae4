package query

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// A Report says what waits for the person, and what interrupted agents.
type Report struct {
	// Pruned is the first event that the home holds. Nothing before it is counted.
	Pruned uint64    `json:"pruned,omitzero"`
	Since  time.Time `json:"since,omitzero"`
	Summary
	// Waiting lists every pending hold, however old.
	Waiting []Waiting `json:"waiting"`
	// WaitingUnknown is set if the source lacks some of what Waiting rests on.
	WaitingUnknown bool `json:"waiting_unknown,omitzero"`
	// OffTask is what fell outside a contract, or outside what the prompts named.
	OffTask []Stray `json:"off_task,omitempty"`

	opts     ReportOptions
	enrolled bool
}

// Waiting is a pending hold.
type Waiting struct {
	projections.Hold
	Tool    string `json:"tool"`
	Command string `json:"command"`
	// Approve is the command that lets it run.
	Approve string `json:"approve"`
	// Unsealed is that of the hold's [Row].
	Unsealed bool `json:"unsealed,omitzero"`
}

// ReportOptions say what a report covers.
type ReportOptions struct {
	Since, Now time.Time
	// Home is the --home flag, if given, for the commands that are suggested.
	Home string
	// Bundle is set for a source that may be only part of a log.
	Bundle bool
	// Progress, if set, is told now and then how many events have been read.
	Progress func(done, total uint64)
}

// Command returns a command line of fwlog's for the person to run. home is the
// --home flag that it needs, or "".
func Command(home string, words ...string) string {
	if home != "" {
		words = append(words, "--home", home)
	}
	return "fwlog " + term.Command(words...)
}

// NewReport reads all of src.
func NewReport(ctx context.Context, src Source, opts ReportOptions) (*Report, error) {
	var (
		tally   Tally
		offTask = strays{}
	)
	state, err := FirstState(src)
	if err != nil {
		return nil, err
	}
	size := src.Head().Size
	for e, err := range Events(ctx, src, 0, size) {
		if err != nil {
			return nil, err
		}
		if state.Apply(e); !e.Time.Before(opts.Since) {
			tally.Add(e)
			offTask.add(e)
		}
		if opts.Progress != nil && e.Seq%lastChunk == 0 {
			opts.Progress(e.Seq, size)
		}
	}
	r := &Report{Since: opts.Since, Summary: tally.Advice(opts.Since, state, opts.Home), opts: opts, enrolled: state.Authority.Enrolled()}
	r.OffTask, r.Pruned = offTask.list(), Pruned(src)
	if bundle, ok := src.(*Bundle); ok {
		r.WaitingUnknown = bundle.Lacks() != "" || bundle.Hides("")
	}
	for _, hold := range state.Queue.Pending(opts.Now) {
		row, err := Get(src, hold.Seq)
		if err != nil {
			return nil, err
		}
		r.Waiting = append(r.Waiting, Waiting{*hold, row.Tool, Describe(row.Event), Command(opts.Home, "queue", "approve", hold.ID), row.Unsealed})
	}
	return r, nil
}

// Write writes the report for a person.
func (r *Report) Write(w io.Writer, screen term.Screen) error {
	p := &page{screen: screen}
	period := "In the whole log"
	if r.Pruned > 0 {
		period = "Since the log was pruned"
	}
	if !r.Since.IsZero() {
		period = "Since " + stamp(r.Since)
	} else if r.opts.Bundle {
		period = "In this bundle"
	}
	p.line(0, term.Bold, "%s: %s in %s", period, term.Count(r.Verdicts.Calls(), "call"), term.Count(r.Sessions, "session"))
	if stops := r.Verdicts.Stops(); stops > 0 {
		p.line(0, term.Plain, "%s interrupted (%s): %s", term.Number(stops), r.Verdicts.StopRate(), r.Verdicts.DescribeStops())
	} else {
		p.line(0, term.Plain, "None was interrupted.")
	}
	if r.Shadowed > 0 {
		p.line(0, term.Plain, "%s of those recorded but not enforced", term.Number(r.Shadowed))
	}
	r.writeWaiting(p)
	r.writeRules(p)
	r.writeOffTask(p)
	_, err := io.WriteString(w, p.String())
	return err
}

func (r *Report) writeWaiting(p *page) {
	switch {
	case len(r.Waiting) == 0 && r.WaitingUnknown:
		p.heading("This bundle cannot show whether anything waits for you")
		return
	case len(r.Waiting) == 0:
		p.heading("Nothing waits for you")
		return
	}
	p.heading("Waiting for you")
	for _, hold := range r.Waiting {
		p.cutLine(1, term.Yellow, "%s", strings.TrimSpace(hold.Tool+" "+hold.Command))
		if hold.Content == "" {
			p.cutLine(2, term.Dim, "%s; %s session %s; held %s",
				strings.Join(hold.Rules, ", "), hold.Agent, ShortID(hold.Session), term.Ago(hold.First, r.opts.Now))
		}
		if hold.Unsealed {
			p.line(2, term.Yellow, "unsealed: nothing vouches for this event")
		}
		if hold.Review {
			p.line(2, term.Plain, "it waits for one of the team's reviewers")
		} else {
			p.line(2, term.Plain, "%s", hold.Approve)
		}
	}
	if !r.enrolled {
		p.line(1, term.Plain, "No approver is enrolled yet, so first run: %s", Command(r.opts.Home, "approver", "init"))
	}
}

func (r *Report) writeRules(p *page) {
	if len(r.Rules) == 0 {
		return
	}
	p.heading("Interruptions by rule")
	for _, rule := range r.Rules {
		p.line(1, term.Yellow, "%s: %s", rule.Rule, rule.Describe())
		for _, subject := range rule.Subjects {
			p.cutLine(2, term.Plain, "%s × %s", term.Number(subject.Count), subject.Name)
		}
		for _, offer := range rule.Offers {
			p.line(2, term.Dim, "to allow, always in %s, %s (%s):", offer.Workspace, offer.Covers, term.Count(offer.Calls, "call"))
			p.line(3, term.Cyan, "%s", offer.Command)
		}
		if rule.Quiet == "" {
			if len(rule.Offers) == 0 {
				p.line(2, term.Dim, "%s", rule.Unquiet())
			}
			continue
		}
		p.line(2, term.Dim, "wider, in policy.toml (%s):", rule.Reach)
		for line := range strings.SplitSeq(rule.Quiet, "\n") {
			p.line(3, term.Cyan, "%s", line)
		}
	}
	if r.enrolled {
		p.line(1, term.Dim, "An edit of policy.toml takes effect after: %s", Command(r.opts.Home, "policy", "apply"))
	}
}

// A page is indented lines of escaped text.
type page struct {
	strings.Builder
	screen term.Screen
}

const indentation = "  "

func (p *page) heading(text string) {
	p.WriteByte('\n')
	p.line(0, term.Bold, "%s", text)
}

func (p *page) line(depth int, style term.Style, format string, args ...any) {
	fmt.Fprintln(p, strings.Repeat(indentation, depth)+p.screen.Paint(style, term.Escape(fmt.Sprintf(format, args...))))
}

// cutLine is line for text that may be cut to the screen.
func (p *page) cutLine(depth int, style term.Style, format string, args ...any) {
	text := term.Escape(fmt.Sprintf(format, args...))
	if p.screen.Width > 0 {
		text = term.Truncate(text, p.screen.Width-depth*len(indentation))
	}
	p.line(depth, style, "%s", text)
}

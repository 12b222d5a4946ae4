package changes

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// Title says which calls the report is of, and sums up their files.
func (r *Report) Title() string {
	counts := map[Change]int{}
	for _, file := range r.Files {
		counts[file.Change]++
	}
	title := fmt.Sprintf("%d made, %d changed and %d deleted, in %s of ", counts[Made], counts[Changed], counts[Deleted], term.Count(r.Calls, "call"))
	if len(r.Sessions) == 1 {
		title += "session " + query.ShortID(r.Sessions[0])
	} else {
		title += term.Count(len(r.Sessions), "session")
	}
	if !r.Since.IsZero() {
		title += " since " + r.Since.Local().Format(time.DateTime)
	}
	return title
}

// Caveats say what the report leaves out.
func (r *Report) Caveats() (all []string) {
	if r.Pruned > 0 {
		all = append(all, fmt.Sprintf("The calls before event %d were pruned, and are left out.", r.Pruned))
	}
	if r.Withheld > 0 {
		all = append(all, "The details of "+term.Count(r.Withheld, "call")+" are withheld or erased, so what they changed is not known.")
	}
	return append(all, Unseen)
}

const doubtful = "not known to have succeeded"

// Note says what else there is to know of a file.
func (f *File) Note() string {
	var notes []string
	if f.New && f.Change == Deleted {
		notes = append(notes, "made earlier")
	}
	if f.Doubtful {
		notes = append(notes, doubtful)
	}
	return strings.Join(notes, "; ")
}

// Note is like [File.Note].
func (a Act) Note() string {
	if a.Doubtful {
		return doubtful
	}
	return ""
}

// Requests puts a host's counts into words.
func (h *Host) Requests() string {
	var parts []string
	if h.Fetches+h.Sends > 0 {
		parts = append(parts, fmt.Sprintf("%d fetched, %d sent", h.Fetches, h.Sends))
	}
	if w := h.Wire; w != (Wire{}) {
		parts = append(parts, fmt.Sprintf("%d through the proxy, %s up and %s down", w.Requests, term.Size(w.Sent), term.Size(w.Received)))
	}
	return cmp.Or(strings.Join(parts, "; "), "through the proxy, with no totals yet")
}

// Outcome says what came of a stop.
func (s Stop) Outcome() string {
	outcome := map[events.Verdict]string{events.Ask: "asked", events.Hold: "held", events.Deny: "denied"}[s.Verdict]
	if s.Ran {
		outcome += ", and ran"
	}
	return outcome
}

// A section is one table of a report. The cells of the columns in logged hold
// logged text, and the rest fwlog's own words.
type section struct {
	title  string
	header []string
	logged []int
	rows   [][]string
}

func (r *Report) sections() []section {
	files := section{title: "Files", header: []string{"Change", "File", "By", "Undo", "Note"}, logged: []int{1, 2}}
	for _, f := range r.Files {
		var undo string
		if f.Undo != 0 {
			undo = fmt.Sprint(f.Undo)
		}
		files.rows = append(files.rows, []string{string(f.Change), r.Name(f), strings.Join(f.By, ", "), undo, f.Note()})
	}
	acts := func(title, what string, list []Act) section {
		s := section{title: title, header: []string{"Event", what, "Note"}, logged: []int{1}}
		for _, act := range list {
			s.rows = append(s.rows, []string{fmt.Sprint(act.Seq), act.What, act.Note()})
		}
		return s
	}
	hosts := section{title: "Hosts", header: []string{"Host", "Requests"}, logged: []int{0}}
	for _, host := range r.Hosts {
		hosts.rows = append(hosts.rows, []string{host.Name, host.Requests()})
	}
	stops := section{title: "Stops", header: []string{"Event", "Outcome", "Rules", "Call"}, logged: []int{2, 3}}
	for _, stop := range r.Stops {
		const width = 100
		stops.rows = append(stops.rows, []string{fmt.Sprint(stop.Seq), stop.Outcome(), strings.Join(stop.Rules, ", "), term.Truncate(stop.Command, width)})
	}
	return append(r.taskSections(), files, acts("Commits", "Message", r.Commits), acts("Pushes", "To", r.Pushes), hosts, r.sandboxSection(), stops)
}

// Write writes the report for a terminal.
func (r *Report) Write(w io.Writer, screen term.Screen) error {
	var out strings.Builder
	fmt.Fprintln(&out, screen.Paint(term.Bold, term.Escape(r.Title())))
	if r.Workspace != "" {
		fmt.Fprintln(&out, "In", term.Escape(r.Workspace))
	}
	for _, s := range r.sections() {
		if len(s.rows) == 0 {
			continue
		}
		fmt.Fprintf(&out, "\n%s\n", screen.Paint(term.Bold, s.title))
		table := term.NewTable(strings.Fields(strings.ToUpper(strings.Join(s.header, " ")))...)
		for _, row := range s.rows {
			table.Add(row...)
		}
		_ = table.Write(&out, screen) // a builder takes all
	}
	styles := map[byte]term.Style{'+': term.Green, '-': term.Red, '@': term.Cyan}
	for _, file := range r.Files {
		if file.Diff != "" {
			out.WriteByte('\n')
		}
		for line := range strings.Lines(file.Diff) {
			fmt.Fprintln(&out, screen.Paint(styles[line[0]], DiffLine(line)))
		}
	}
	fmt.Fprintf(&out, "\n%s\n", screen.Paint(term.Dim, strings.Join(r.Caveats(), " ")))
	_, err := io.WriteString(w, out.String())
	return err
}

// DiffLine makes a line of a diff safe to show. Tabs stay, since they hide nothing.
func DiffLine(line string) string {
	parts := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
	for i, part := range parts {
		parts[i] = term.Escape(part)
	}
	return strings.Join(parts, "\t")
}

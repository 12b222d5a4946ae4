package query

import (
	"fmt"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// RunOrSession returns the run that a session is in, or else its own id. What a
// sandbox saw belongs beside the calls that were made in it, so a run is shown whole.
func RunOrSession(id string) string {
	if _, run := events.SplitRun(id); run != "" {
		return run
	}
	return id
}

func describeSandbox(e events.Event) string {
	switch d := e.Detail.(type) {
	case *events.SandboxStart:
		hosts := make([]string, len(d.Hosts))
		for i, admitted := range d.Hosts {
			hosts[i] = admitted.Host
		}
		return d.Command + ", in a sandbox in " + d.Workspace + after(", opened to ", strings.Join(hosts, ", "))
	case *events.SandboxBlocked:
		writes := make([]string, len(d.Writes))
		for i, write := range d.Writes {
			writes[i] = write.Path + after(" by ", write.Program)
		}
		return "blocked writes to " + strings.Join(writes, ", ")
	case *events.SandboxTraffic:
		hosts := make([]string, len(d.Hosts))
		for i, h := range d.Hosts {
			hosts[i] = fmt.Sprintf("%s: %s, %s sent, %s received", h.Host, term.Count(h.Requests, "request"), term.Size(h.Sent), term.Size(h.Received))
		}
		return "traffic so far" + after(" with ", strings.Join(hosts, "; "))
	case *events.SandboxExit:
		return DescribeExit(d) + describeAppeared(d)
	}
	return ""
}

// DescribeExit says how a sandbox's program ended, and what the log lacks of its run.
func DescribeExit(exit *events.SandboxExit) string {
	text := fmt.Sprint("exited with ", exit.Code)
	switch {
	case exit.Failure != "":
		return "did not start: " + exit.Failure
	case exit.Lost:
		return "'fwlog run' was killed, so the latest traffic and blocked writes, and any new start-up files, are not known"
	case exit.Signal != "":
		text = "ended by " + exit.Signal
	}
	if exit.Unlisted > 0 {
		text += "; " + term.Count(exit.Unlisted, "more blocked write") + " not listed"
	}
	return text + after("; blocked writes were not watched: ", exit.Unwatched)
}

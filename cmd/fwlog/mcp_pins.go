package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// A pinRow is one line of `mcp pins`.
type pinRow struct {
	Server string `json:"server"`
	events.Pin
	Since time.Time `json:"since"`
	// State is pinned, accepted, waiting or hidden. Hold is set while it is waiting.
	State string `json:"state"`
	Hold  string `json:"hold,omitzero"`
}

func newPinRow(state *projections.State, server string, pin projections.Pin, now time.Time) pinRow {
	row := pinRow{Server: server, Pin: pin.Pin, Since: pin.Since, State: "hidden"}
	switch hold := state.Queue.Holds[events.HoldID("", pin.Digest)]; {
	case pin.Digest == pin.First:
		row.State = "pinned"
	case state.Trusts(pin, pin.Digest):
		row.State = "accepted"
	case hold != nil && now.Before(hold.Expires):
		row.State, row.Hold = "waiting", hold.ID
	}
	return row
}

func (a *app) mcpPinsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "pins [SERVER]",
		Short:   "List the tools, instructions and launch commands that are pinned",
		Example: "  fwlog mcp pins\n  fwlog mcp pins github --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, servers []string) error {
			state, err := a.state(cmd.Context())
			if err != nil {
				return err
			}
			if len(servers) == 0 {
				servers = slices.Sorted(maps.Keys(state.Pins))
			} else if len(state.Pins[servers[0]]) == 0 {
				return fmt.Errorf("nothing is pinned of a server named %s; 'fwlog mcp pins' lists all that are", servers[0])
			}
			var rows []pinRow
			for _, server := range servers {
				for _, pin := range state.Pins[server] {
					rows = append(rows, newPinRow(state, server, pin, time.Now()))
				}
			}
			return a.printPins(rows, asJSON)
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) printPins(rows []pinRow, asJSON bool) error {
	if asJSON {
		for _, row := range rows {
			if err := writeJSON(a.stdout, row); err != nil {
				return err
			}
		}
		return nil
	}
	if len(rows) == 0 {
		a.notef("nothing is pinned; a server is pinned when a client first starts it through 'fwlog mcp wrap'")
		return nil
	}
	table := term.NewTable("SERVER", "PART", "STATE", "SINCE", "HOLD", "NAME")
	for _, row := range rows {
		table.Add(row.Server, string(row.Kind), row.State, term.Ago(row.Since, time.Now()), row.Hold, row.Name)
	}
	return table.Write(a.stdout, term.Detect(a.stdout))
}

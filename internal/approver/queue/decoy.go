package queue

import (
	"context"
	"fmt"

	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// NotifyDecoy announces, as [Notify] does a hold, the latest call that touched a decoy.
func NotifyDecoy(ctx context.Context, command []string, decoy projections.Decoy) error {
	touch := decoy.Touched
	title := "fwlog: " + term.Escape(touch.Agent) + " read a decoy"
	if touch.Used {
		title = "fwlog: " + term.Escape(touch.Agent) + " used a decoy's value"
	}
	return announce(ctx, command, title, fmt.Sprintf("run 'fwlog log show %d'", touch.Seq), struct {
		Decoy string `json:"decoy"`
		projections.Touch
	}{decoy.Path, touch})
}

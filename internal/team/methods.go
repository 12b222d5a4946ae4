package team

import (
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
)

// BeatMethod has the daemon fetch the team's orders, and then record a heartbeat with
// the state of the hooks. It replies with why the team was out of reach, or with "".
const BeatMethod client.Method[[]events.HookState, string] = "team.beat"

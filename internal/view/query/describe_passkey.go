package query

import (
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

func describePasskey(e events.Event) string {
	const how = "with a passkey, "
	switch d := e.Detail.(type) {
	case *events.PasskeyAdd:
		return "passkey enrolled" + namePasskey(e.Passkey)
	case *events.PasskeyRemove:
		return "passkey removed" + namePasskey(e.Passkey)
	case *events.PasskeyApproval:
		text := how + describeControl(events.Event{Leaf: e.Leaf, Detail: &d.Approval})
		if d.Always != nil {
			text += "; " + describeControl(events.Event{Detail: d.Always})
		}
		return text
	case *events.Rejection, *events.SessionStop:
		if signer.IsAsserted(e.Signature) {
			return how + describeControl(e)
		}
	}
	return ""
}

func namePasskey(key *events.Passkey) string {
	if key == nil {
		return ""
	}
	return fmt.Sprintf(": %s (%s), for %s", key.Name, key.ID(), key.Origin)
}

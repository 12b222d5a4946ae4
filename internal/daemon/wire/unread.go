package wire

import (
	"cmp"
	"encoding/hex"
	"os"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// An Unread is a tool's result that a hook could not deliver. The model reads it
// all the same, so the hook leaves word for the daemon: an empty file, which
// needs no room and is there whole or not at all.
type Unread struct {
	Agent, Session string
	// Run is the sandbox that the session is in, if any.
	Run string
}

// UnreadOf returns what to leave word of when a payload cannot be delivered, if it is a result.
func UnreadOf(agent string, payload []byte) (u Unread, isResult bool) {
	if !IsAgent(agent) || !IsResult(EventOf(payload)) {
		return u, false
	}
	return Unread{Agent: agent, Session: cmp.Or(member(payload, "session_id"), member(payload, "conversation_id"))}, true
}

const unreadFolder = "unread"

func (u Unread) path(dir home.Dir) string {
	name := u.Agent + "." + hex.EncodeToString([]byte(u.Session))
	if u.Run != "" {
		name += "." + u.Run
	}
	return dir.Path(unreadFolder, name)
}

// Leave leaves word of u, if there is a home to leave it in.
func (u Unread) Leave(dir home.Dir) {
	for range 3 { // the daemon removes the folder once it is empty
		_ = os.Mkdir(dir.Path(unreadFolder), 0o700)
		if os.WriteFile(u.path(dir), nil, 0o600) == nil {
			return
		}
	}
}

// Remove takes the word of u away.
func (u Unread) Remove(dir home.Dir) {
	os.Remove(u.path(dir))
	os.Remove(dir.Path(unreadFolder))
}

// Unreads returns what hooks have left word of.
func Unreads(dir home.Dir) (all []Unread) {
	entries, _ := os.ReadDir(dir.Path(unreadFolder)) // there is usually none
	for _, entry := range entries {
		agent, rest, _ := strings.Cut(entry.Name(), ".")
		encoded, run, _ := strings.Cut(rest, ".")
		if session, err := hex.DecodeString(encoded); err == nil && len(session) > 0 {
			all = append(all, Unread{agent, string(session), run})
		}
	}
	return all
}

// Package judge turns one hook event into the events that record it and the
// answer that the agent gets.
//
// It works in two steps. [Judge.Observe] does all that is slow or touches the
// disk, and many may run at once. [Observation.Enter] then decides and records
// from what was observed, without I/O, one at a time.
package judge

import (
	"crypto/sha256"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/signer"
)

// A Judge holds what stays the same from one event to the next.
type Judge struct {
	Key signer.DigestKey
	// Secrets may be nil, and then no secret is recognised by its fingerprint.
	Secrets Secrets
	// GuardHome, GuardPrograms and DaemonPID are fwlog's own, as in [effect.Env].
	GuardHome     string
	GuardPrograms []string
	DaemonPID     int
	Machine, User string
}

// Secrets recognises the vault's values, and secrets that a session has seen.
type Secrets interface {
	// Leaks finds them in what a call would send.
	Leaks(session string, call effect.Call, effects []events.Effect) (leaks []events.Leak, unscanned bool)
	// Seen fingerprints the recognisable secrets in a result.
	Seen(output string) []events.SeenSecret
	// Mask hides them in text. Without a session it hides the vault's alone.
	Mask(session, text string) string
	Locked() bool
}

// An Input is a hook event and its circumstances.
type Input struct {
	agent.Event
	// ID, when set, becomes that of the event which records this one.
	ID   ulid.ULID
	Time time.Time
	// Home, Path and TempDirs are the agent's $HOME, $PATH and $TMPDIR, and Env
	// all the variables that its hook forwarded.
	Home, Path string
	TempDirs   []string
	Env        []string
	Process    events.Process
	// Recalled is set for an event from the past, of which today's files tell
	// little.
	Recalled *effect.Recalled

	// Invalid says why the payload could not be read. Event then holds only
	// what could be told, and Payload describes the bytes.
	Invalid error
	Payload events.Blob
}

// Handle observes and enters one event, for callers with no need to overlap them.
func (j *Judge) Handle(book *Book, in Input) (ruling Ruling, drafts []events.Draft, err error) {
	observation := j.Observe(book, in)
	drafts, err = book.Write(Turn{}, func(page *Page) (err error) {
		ruling, err = observation.Enter(page)
		return err
	})
	return ruling, drafts, err
}

// scrub removes from text every secret that can be recognised. All text that
// came from an agent passes through here on its way to the log.
func (j *Judge) scrub(session, text string) string {
	if text == "" {
		return ""
	}
	// Rules must see the text as it will be stored, or a replay could differ.
	return strings.ToValidUTF8(redact.Text(j.mask(session, text)), "\ufffd")
}

func (j *Judge) mask(session, text string) string {
	if j.Secrets == nil {
		return text
	}
	return j.Secrets.Mask(session, text)
}

// maxLabel bounds the names and paths that describe an event.
const maxLabel = 4096

// label is scrub for a name or a path.
func (j *Judge) label(session, text string) string {
	return cut(j.scrub(session, cut(text, 2*maxLabel)), maxLabel)
}

// Blob describes content without holding it.
func (j *Judge) Blob(content []byte) events.Blob {
	return j.blob(int64(len(content)), sha256.Sum256(content))
}

// blob keys a hash rather than the content, so that a file can be streamed.
func (j *Judge) blob(size int64, hash [sha256.Size]byte) events.Blob {
	return events.Blob{Size: size, Digest: j.Key.Sum("content", hash[:])}
}

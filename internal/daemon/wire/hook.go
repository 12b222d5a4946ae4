package wire

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MethodHook judges and records one hook event.
const MethodHook = "hook"

// A Hook is one run of fwhook.
type Hook struct {
	// ID becomes the event's ULID, so that a retry is not recorded twice.
	ID    [16]byte
	Agent string
	// Key is the verifier key that the installed command line pins, if any.
	Key       string
	ParentPID int
	Dir       string
	// Env holds the variables that [Forwarded] keeps.
	Env []string
	// Size is the length of the whole payload. Past [MaxPayload], Payload is only
	// its beginning.
	Size    int
	Payload []byte
	// Run is set by a sandbox's relay, along with View, the path of that sandbox's root.
	Run, View string
}

// NewID returns a ULID. It needs to be unique, not secret, and the runtime's
// own generator saves linking crypto/rand and running its start-up.
func NewID(now time.Time) (id [16]byte) {
	binary.BigEndian.PutUint64(id[:8], uint64(now.UnixMilli())<<16|rand.Uint64()>>48)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return id
}

// Request encodes h.
func (h Hook) Request() Request {
	return Request{Method: MethodHook, Args: [][]byte{
		h.ID[:], []byte(h.Agent), []byte(h.Key), []byte(strconv.Itoa(h.ParentPID)), []byte(h.Dir),
		[]byte(strings.Join(h.Env, "\x00")), []byte(strconv.Itoa(h.Size)), h.Payload, []byte(h.Run), []byte(h.View),
	}}
}

// ParseHook decodes what [Hook.Request] encoded.
func ParseHook(r Request) Hook {
	h := Hook{Agent: string(r.Arg(1)), Key: string(r.Arg(2)), Dir: string(r.Arg(4)), Payload: r.Arg(7)}
	copy(h.ID[:], r.Arg(0))
	h.ParentPID, _ = strconv.Atoi(string(r.Arg(3)))
	h.Env = strings.FieldsFunc(string(r.Arg(5)), func(r rune) bool { return r == 0 })
	h.Size, _ = strconv.Atoi(string(r.Arg(6)))
	h.Run, h.View = string(r.Arg(8)), string(r.Arg(9))
	return h
}

// Hook has the daemon judge and record h.
func (c Client) Hook(h Hook) (Output, error) {
	if run := os.Getenv(RunVariable); runtime.GOOS == "darwin" && run != "" {
		c = Client{Home: RunFolder(c.Home, run), Abandon: c.Abandon} // Seatbelt cannot put the relay in the daemon's place
	}
	reply, err := c.Do(h.Request())
	if err != nil {
		return Output{}, err
	}
	return ParseOutput(reply)
}

// Output is what a run of fwhook prints and exits with.
type Output struct {
	Stdout, Stderr []byte
	Exit           int
}

// Values encodes o for a [Reply].
func (o Output) Values() [][]byte { return [][]byte{{byte(o.Exit)}, o.Stdout, o.Stderr} }

// ParseOutput decodes what [Output.Values] encoded.
func ParseOutput(r Reply) (Output, error) {
	if len(r.Value(0)) != 1 {
		return Output{}, errMalformed
	}
	return Output{Exit: int(r.Value(0)[0]), Stdout: r.Value(1), Stderr: r.Value(2)}, nil
}

// Forwarded returns the variables of environ that bear on a decision. A hook
// inherits the agent's API keys, so this lists what to keep, not what to drop.
func Forwarded(environ []string) []string {
	kept := keep(environ,
		"HOME", "PATH", "TMPDIR", "XDG_CONFIG_HOME", "CI", "GITHUB_ACTIONS", "AI_AGENT",
		"CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR",
		"CODEX_HOME", "GEMINI_CLI_HOME", "GEMINI_PROJECT_DIR",
		"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_REFERENCE_BACKEND",
		"GH_CONFIG_DIR", "GH_HOST", "GH_REPO", "GITLAB_HOST",
		"KUBECONFIG", "AWS_PROFILE", "AWS_ENDPOINT_URL", "PGHOST", "PGDATABASE", "MYSQL_HOST")
	for _, variable := range environ {
		if strings.HasPrefix(variable, "GIT_CONFIG_") { // some are numbered
			kept = append(kept, variable)
		}
	}
	return kept
}

func keep(environ []string, names ...string) []string {
	kept := []string{} // to os.StartProcess, nil would mean all of ours
	for _, variable := range environ {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains(names, name) {
			kept = append(kept, variable)
		}
	}
	return kept
}

package install

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// Codex skips, without a word, a handler whose hash is not in the user's
// config.toml, in a table named after the handler's file and position.

// TrustFile is where Codex keeps the hashes of the hooks that it will run.
func (s Site) TrustFile() string { return filepath.Join(s.Folder(agent.Codex), "config.toml") }

var wordStart = lazyregexp.New(`\B[A-Z]`)

func snakeCase(name string) string { return strings.ToLower(wordStart.ReplaceAllString(name, "_$0")) }

func (e entry) trustKey(file string) string {
	return fmt.Sprintf("%s:%s:%d:%d", file, snakeCase(e.event), e.group, e.index)
}

// trustHash is that of the handler as Codex normalises it: compact JSON with the
// keys in order and the defaults filled in.
func (e entry) trustHash() string {
	type normalHandler struct {
		Async         bool    `json:"async"`
		Command       string  `json:"command"`
		OnFailure     string  `json:"onFailure,omitzero"`
		StatusMessage string  `json:"statusMessage,omitzero"`
		Timeout       float64 `json:"timeout"`
		Type          string  `json:"type"`
	}
	h := normalHandler{false, e.Command, e.OnFailure, e.StatusMessage, cmp.Or(e.Timeout, 600), e.Type}
	switch e.event {
	case "SessionEnd":
		h.Timeout = min(cmp.Or(e.Timeout, 1), codexEndTimeout)
	case "UserPromptSubmit", "Stop":
		e.matcher = ""
	}
	normal, _ := json.Marshal(struct { // cannot fail, with these types and this option
		Event   string          `json:"event_name"`
		Hooks   []normalHandler `json:"hooks"`
		Matcher string          `json:"matcher,omitzero"`
	}{snakeCase(e.event), []normalHandler{h}, e.matcher}, jsontext.AllowInvalidUTF8(true))
	return fmt.Sprintf("sha256:%x", sha256.Sum256(normal))
}

// planTrust follows an edit of a hooks file. It trusts fwlog's handlers and no
// others; but where another's position changed, its table is renamed, so that it
// is trusted exactly as before.
func (s Site) planTrust(file string, before, after []entry) (Change, error) {
	config, content, err := loadCodexConfig(s.TrustFile())
	if err != nil {
		return Change{}, err
	}
	// moves maps a table's key to its new one, or to "" if the table is to go.
	moves, settled := map[string]string{}, map[string]bool{}
	others := slices.DeleteFunc(slices.Clone(after), func(e entry) bool { return e.hook != nil })
	for _, e := range before {
		if moves[e.trustKey(file)] = ""; e.hook == nil {
			i := slices.IndexFunc(others, func(other entry) bool { return other.event == e.event })
			moves[e.trustKey(file)] = others[i].trustKey(file)
			others = slices.Delete(others, i, i+1)
		}
	}
	var added []entry
	for _, e := range after {
		key := e.trustKey(file)
		switch {
		case e.hook == nil:
		case moves[key] == "" && config.trusts(file, e):
			settled[key] = true
		default:
			added = append(added, e)
		}
	}
	for _, e := range after { // a table left over from a handler that is long gone would clash
		if _, moved := moves[e.trustKey(file)]; !moved {
			moves[e.trustKey(file)] = ""
		}
	}
	for key := range settled {
		delete(moves, key)
	}

	edited, newline := moveTrustTables(content, moves), newlineOf(content)
	for _, e := range added {
		if len(edited) > 0 {
			edited = append(edited, newline...)
		}
		edited = fmt.Appendf(edited, "%s%strusted_hash = %q%s", trustHeader(e.trustKey(file)), newline, e.trustHash(), newline)
	}
	if _, err := parseCodexConfig(edited); err != nil {
		return Change{}, fmt.Errorf("%s keeps hooks.state in a form that fwlog cannot add to; write it as [hooks.state.\"KEY\"] tables", s.TrustFile())
	}
	return Change{s.TrustFile(), content, edited}, nil
}

func trustHeader(key string) string { return "[hooks.state." + jsonOf(key) + "]" }

// moveTrustTables renames or drops [hooks.state."KEY"] tables, and leaves every
// other byte as it is.
func moveTrustTables(content []byte, moves map[string]string) []byte {
	text := newTOMLText(content)
	for _, s := range slices.Backward(text.statements()) {
		if s.depth != 3 || !s.key.hasPrefix(Key{"hooks", "state"}) {
			continue
		}
		switch to, listed := moves[s.key[2]]; {
		case !listed || to == s.key[2]:
		case to == "":
			text.drop(s)
		case s.isHeader():
			text.replace(s.start, s.end, trustHeader(to)+text.newline)
		}
	}
	return text.bytes()
}

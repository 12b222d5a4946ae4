package install

import (
	"fmt"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/agent"
)

// ManagedSettings returns what an administrator deploys in the agent's [Managed]
// file. It serves every user, so it pins each one's default home and no key.
func ManagedSettings(name agent.Name, program string) ([]byte, error) {
	command := Hook{Program: program, Home: eachUsersHome}.Command(name)
	if name == agent.Codex {
		return codexRequirements(program, command), nil
	}
	start := ""
	if name == agent.Gemini { // so that no user or project can turn hooks off
		start = "{\n  \"hooksConfig\": {\"enabled\": true}\n}\n"
	}
	d, err := parseDocument([]byte(start))
	if err != nil {
		return nil, err
	}
	if err := (settings{d, name}).add(command); err != nil {
		return nil, err
	}
	return d.bytes(), nil
}

func codexRequirements(program, command string) []byte {
	quoted := func(s string) []byte {
		q, _ := jsontext.AppendQuote(nil, s) // a JSON string is a TOML string
		return q
	}
	out := fmt.Appendf(nil, "[features]\nhooks = true\n\n[hooks]\nmanaged_dir = %s\n", quoted(filepath.Dir(program)))
	for _, event := range layouts[agent.Codex].events {
		h := newHandler(agent.Codex, command, event)
		out = fmt.Appendf(out, "\n[[hooks.%s]]\n[[hooks.%[1]s.hooks]]\ntype = %q\ncommand = %s\ntimeout = %v\n", event.name, h.Type, quoted(h.Command), h.Timeout)
		if h.OnFailure != "" {
			out = fmt.Appendf(out, "onFailure = %q\n", h.OnFailure)
		}
	}
	return out
}

package policy

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/fwlog/fwlog/events"
)

// Settings are a policy with its defaults filled in and each value in its one
// spelling, laid out as policy.toml is.
type Settings struct {
	Mode   string   `json:"mode"   toml:"mode"`
	Notify []string `json:"notify" toml:"notify"`
	Hosts  struct {
		Allow    []string `json:"allow"    toml:"allow"`
		Defaults bool     `json:"defaults" toml:"defaults"`
		Deny     []string `json:"deny"     toml:"deny"`
		Limit    []string `json:"limit"    toml:"limit"`
	} `json:"hosts" toml:"hosts"`
	Send struct {
		Allow  []string `json:"allow"  toml:"allow"`
		Preset string   `json:"preset" toml:"preset"`
	} `json:"send" toml:"send"`
	Paths struct {
		Writable  []string `json:"writable"  toml:"writable"`
		Untrusted []string `json:"untrusted" toml:"untrusted"`
		Secret    []string `json:"secret"    toml:"secret"`
		Deny      []string `json:"deny"      toml:"deny"`
	} `json:"paths" toml:"paths"`
	MCP struct {
		Trust []string `json:"trust" toml:"trust"`
		Deny  []string `json:"deny"  toml:"deny"`
	} `json:"mcp" toml:"mcp"`
	Packages struct {
		Allow            []string `json:"allow" toml:"allow"`
		IgnoreAdvisories []string `json:"ignore_advisories" toml:"ignore_advisories"`
	} `json:"packages" toml:"packages"`
	Prompts struct {
		CountAsYes  bool `json:"count_as_yes" toml:"count_as_yes"`
		HoldUnasked bool `json:"hold_unasked" toml:"hold_unasked"`
	} `json:"prompts" toml:"prompts"`
	Scan struct {
		Mode string `json:"mode" toml:"mode"`
	} `json:"scan" toml:"scan"`
	Undo struct {
		Save      bool   `json:"save"       toml:"save"`
		Days      int64  `json:"days"       toml:"days"`
		MaxSize   string `json:"max_size"   toml:"max_size"`
		AlwaysAsk bool   `json:"always_ask" toml:"always_ask"`
	} `json:"undo" toml:"undo"`
	Retention struct {
		Days    int64  `json:"days"     toml:"days"`
		MaxSize string `json:"max_size" toml:"max_size"`
		Archive string `json:"archive"  toml:"archive,omitempty"`
	} `json:"retention" toml:"retention"`
	Budgets struct {
		Untrusted budgetSettings `json:"untrusted" toml:"untrusted"`
		Clean     budgetSettings `json:"clean"     toml:"clean"`
	} `json:"budgets" toml:"budgets"`
	// Rules holds only those whose verdicts the policy changes.
	Rules  map[string]Verdicts `json:"rules"  toml:"rules,omitempty"`
	Custom []customSettings    `json:"custom" toml:"custom,omitempty"`
}

type budgetSettings struct {
	HostBytes  string `json:"host_bytes"            toml:"host_bytes"`
	TotalBytes string `json:"total_bytes,omitempty" toml:"total_bytes,omitempty"`
	Requests   int64  `json:"requests"              toml:"requests"`
}

type customSettings struct {
	ID      string         `json:"id"                toml:"id"`
	Command []string       `json:"command,omitempty" toml:"command,omitempty"`
	Tool    string         `json:"tool,omitempty"    toml:"tool,omitempty"`
	Verdict events.Verdict `json:"verdict"           toml:"verdict"`
	Reason  string         `json:"reason,omitempty"  toml:"reason,omitempty"`
}

// Settings returns what the policy comes to.
func (p *Policy) Settings() Settings {
	s := Settings{Mode: "enforce", Notify: p.Notify(), Rules: map[string]Verdicts{}}
	if p.shadow {
		s.Mode = "shadow"
	}
	s.Hosts.Allow, s.Hosts.Defaults, s.Hosts.Deny = spell(p.allowedHosts), !p.noDefaultHosts, spell(p.deniedHosts)
	s.Hosts.Limit = spell(p.hostLimits)
	s.Send.Allow, s.Send.Preset = spell(p.destinations), "none"
	if p.overnight {
		s.Send.Preset = "overnight"
	}
	s.Paths.Writable, s.Paths.Untrusted, s.Paths.Secret, s.Paths.Deny = p.writablePaths, p.untrustedPaths, p.secretPaths, p.deniedPaths
	s.MCP.Trust, s.MCP.Deny, s.Packages.Allow = p.trustedServers, p.deniedServers, p.packages
	s.Prompts.CountAsYes, s.Prompts.HoldUnasked = !p.ignoresRequests, p.holdsUnasked
	s.Packages.IgnoreAdvisories = p.ignoredAdvisories
	s.Scan.Mode = "enforce"
	if p.scanOnlyLogs {
		s.Scan.Mode = "log"
	}
	s.Retention.Days, s.Retention.MaxSize, s.Retention.Archive = p.retention.Days, formatSize(p.retention.MaxSize), p.retention.Archive
	s.Undo.Save, s.Undo.Days, s.Undo.MaxSize, s.Undo.AlwaysAsk = !p.saving.Off, p.saving.Days, formatSize(p.saving.MaxSize), p.alwaysAsk
	clean, untrusted := p.cleanBudget, p.untrustedBudget
	s.Budgets.Clean = budgetSettings{HostBytes: formatSize(clean.HostBytes), Requests: clean.Requests}
	s.Budgets.Untrusted = budgetSettings{formatSize(untrusted.HostBytes), formatSize(untrusted.TotalBytes), untrusted.Requests}
	for _, rule := range catalogue {
		if verdicts := p.Verdicts(rule); verdicts != rule.Verdicts {
			s.Rules[rule.ID] = verdicts
		}
	}
	for _, c := range p.custom {
		s.Custom = append(s.Custom, customSettings{c.id, c.command, c.tool, c.verdict, c.reason})
	}
	return s
}

// TOML writes the settings as a policy that means the same.
func (s Settings) TOML() (string, error) {
	text, err := toml.Marshal(s)
	return strings.TrimSpace(string(text)) + "\n", err
}

func spell[T fmt.Stringer](list []T) []string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = item.String()
	}
	return texts
}

package startup

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/sys/version"
)

// A SARIFLog is a report in SARIF 2.1.0, the format that code-scanning services read.
type SARIFLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type (
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Results []sarifResult `json:"results"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID      string    `json:"id"`
		Summary sarifText `json:"shortDescription"`
		Help    sarifText `json:"help"`
	}
	sarifResult struct {
		RuleID    string          `json:"ruleId"`
		RuleIndex int             `json:"ruleIndex"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				Line int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

// inMessage keeps quoted text from being read as a link or a placeholder.
var inMessage = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

// SARIF returns the findings as a log, with prefix in front of each path.
func SARIF(findings []Finding, prefix string) SARIFLog {
	var run sarifRun
	run.Tool.Driver = sarifDriver{Name: "fwlog", Version: version.Release}
	rules := Rules()
	for _, rule := range rules {
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{rule.ID, sarifText{rule.Summary}, sarifText{rule.Fix}})
	}
	for _, finding := range findings {
		var at sarifLocation
		at.Physical.Artifact.URI = (&url.URL{Path: path.Join(prefix, finding.File)}).String()
		at.Physical.Region.Line = finding.Line
		result := sarifResult{
			RuleID: finding.Rule, RuleIndex: slices.IndexFunc(rules, func(rule Rule) bool { return rule.ID == finding.Rule }), Level: "warning",
			Message:   sarifText{inMessage.Replace(term.Escape(finding.Said() + ". Fix: " + finding.Fix + "."))},
			Locations: []sarifLocation{at},
		}
		if finding.Serious {
			result.Level = "error"
		}
		run.Results = append(run.Results, result)
	}
	return SARIFLog{"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json", "2.1.0", []sarifRun{run}}
}

package policy

import (
	"errors"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fwlog/fwlog/internal/judge/effect"
)

// A hostPattern matches hosts in the spelling of [effect.Host].
type hostPattern struct {
	name string // empty for every host
	port string // empty for the scheme's own, "*" for any
	// subdomains extends the pattern to every host under name.
	subdomains bool
}

type hostSet []hostPattern

func parseHost(text string) (hostPattern, error) {
	if text == "*" {
		return hostPattern{port: "*", subdomains: true}, nil
	}
	var p hostPattern
	text, anyPort := strings.CutSuffix(text, ":*")
	scheme, rest := "", text
	if i := strings.Index(text, "://"); i >= 0 {
		scheme, rest = text[:i+len("://")], text[i+len("://"):]
	}
	if under, ok := strings.CutPrefix(strings.TrimPrefix(rest, "*"), "."); ok {
		rest, p.subdomains = under, true
	}
	host, ok := effect.Host(scheme + rest)
	if !ok || strings.ContainsAny(host, "*, ") {
		return p, errors.New(`want one host, such as "docs.example.com", "*.example.com" or "example.com:8443"`)
	}
	p.name, p.port = splitPort(host)
	if anyPort {
		p.port = "*"
	}
	return p, nil
}

// parseDeniedHost reads a host widely: whoever denies one does not mean to
// leave its subdomains or other ports open.
func parseDeniedHost(text string) (hostPattern, error) {
	p, err := parseHost(text)
	p.subdomains = true
	if p.port == "" {
		p.port = "*"
	}
	return p, err
}

// splitPort also takes off the ports of the web, which a host typed without its
// scheme may carry.
func splitPort(host string) (name, port string) {
	name, port, err := net.SplitHostPort(host)
	if err != nil {
		return strings.Trim(host, "[]"), ""
	}
	if port == "443" || port == "80" {
		port = ""
	}
	return name, port
}

func (p hostPattern) matches(host string) bool {
	name, port := splitPort(host)
	switch {
	case host == "", p.port != "*" && p.port != port:
		return false
	case p.subdomains:
		return p.name == "" || inDomain(name, p.name)
	}
	return strings.TrimPrefix(name, "www.") == strings.TrimPrefix(p.name, "www.")
}

func (p hostPattern) String() string {
	name := p.name
	switch {
	case name == "":
		return "*"
	case strings.Contains(name, ":"):
		name = "[" + name + "]"
	case p.subdomains:
		name = "*." + name
	}
	if p.port == "" {
		return name
	}
	return name + ":" + p.port
}

func (s hostSet) has(host string) bool {
	return slices.ContainsFunc(s, func(p hostPattern) bool { return p.matches(host) })
}

// isPrivate reports whether a host is an address of a home or office network.
func isPrivate(name string) bool {
	ip, err := netip.ParseAddr(name)
	return err == nil && ip.IsPrivate()
}

func inDomain(name, domain string) bool {
	rest, ok := strings.CutSuffix(name, domain)
	return ok && (rest == "" || strings.HasSuffix(rest, "."))
}

// A pathSet holds globs, each of which also covers all that lies under a match.
// A glob is absolute, begins with "~", or is relative to the workspace.
type pathSet []string

// roots are what a session's globs are relative to.
type roots struct{ home, workspace string }

func parsePath(text string) (string, error) {
	for _, home := range []string{"$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(text, home); ok {
			text = "~/" + rest
		}
	}
	switch {
	case strings.HasPrefix(text, "$"), strings.HasPrefix(text, "~") && text != "~" && text[1] != '/':
		return "", errors.New(`a path begins with "/" or "~/", or is relative to the workspace`)
	case !doublestar.ValidatePattern(text):
		return "", errors.New("a bracket or brace is not closed")
	case strings.Count(text, "{") > 2, strings.Count(text, "**") > 3:
		// Matching takes time exponential in these, and a repository chooses them.
		return "", errors.New("use at most two {a,b} lists and three ** in one path")
	}
	return path.Clean(text), nil
}

// anchor returns the folder that a glob starts from, and the rest of the glob.
func (in roots) anchor(glob string) (base, rest string) {
	base = in.workspace
	switch {
	case path.IsAbs(glob):
		base, glob = "/", glob[1:]
	case glob == "~" || strings.HasPrefix(glob, "~/"):
		base, glob = in.home, strings.TrimPrefix(glob[1:], "/")
	case strings.HasPrefix(glob, "*") && !strings.Contains(glob, "/"):
		glob = "**/" + glob // "*.pem" means at any depth, as it does to git
	}
	for base != "" && (glob == ".." || strings.HasPrefix(glob, "../")) {
		base, glob = path.Dir(base), strings.TrimPrefix(glob[2:], "/")
	}
	return base, glob
}

func (s pathSet) has(file string, in roots) bool {
	return slices.ContainsFunc(s, func(glob string) bool {
		base, glob := in.anchor(glob)
		if base == "" || !isUnder(file, base) {
			return false
		}
		rel := strings.TrimPrefix(file[len(base):], "/")
		return glob == "" || glob == "." || doublestar.MatchUnvalidated(glob, rel) || doublestar.MatchUnvalidated(glob+"/**", rel)
	})
}

// hasInAnyCase is for the lists that tighten: macOS finds a file in any letter case.
func (s pathSet) hasInAnyCase(file string, in roots) bool {
	if len(s) == 0 || file == "" {
		return false
	}
	lower := make(pathSet, len(s))
	for i, glob := range s {
		lower[i] = strings.ToLower(glob)
	}
	return s.has(file, in) || lower.has(strings.ToLower(file), roots{strings.ToLower(in.home), strings.ToLower(in.workspace)})
}

// isUnder reports whether file is dir or lies in it.
func isUnder(file, dir string) bool {
	rest, ok := strings.CutPrefix(file, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// A nameSet holds names in lower case, in which * stands for any text.
type nameSet []string

func parseName(text string) (string, error) {
	if strings.Contains(text, ",") {
		return "", errors.New(`give each name its own quotes: ["one", "two"]`)
	}
	return strings.ToLower(text), nil
}

func (s nameSet) has(name string) bool {
	return name != "" && slices.ContainsFunc(s, func(pattern string) bool { return matchName(pattern, strings.ToLower(name)) })
}

func matchName(pattern, name string) bool {
	first, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, first)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
		pattern = rest
	}
}

// A destination is a place that may be sent to: a host, one repository on it,
// an MCP server, or a mailbox.
type destination struct {
	host       hostPattern
	repository string // "owner/name", in lower case
	server     string
	mailbox    string
}

type destinationSet []destination

const mcpPrefix = "mcp:"

func parseDestination(text string) (destination, error) {
	if server, ok := strings.CutPrefix(strings.ToLower(text), mcpPrefix); ok {
		return destination{server: strings.TrimSpace(server)}, nil
	}
	if address, ok := strings.CutPrefix(strings.ToLower(text), mailPrefix); ok {
		return parseMailbox(address)
	}
	scheme := ""
	if i := strings.Index(text, "://"); i >= 0 {
		scheme, text = text[:i+len("://")], text[i+len("://"):]
	} else if address, ok := strings.CutPrefix(text, "git@"); ok {
		text = strings.Replace(address, ":", "/", 1)
	}
	hostText, repository, _ := strings.Cut(text, "/")
	repository = strings.TrimSuffix(strings.ToLower(strings.Trim(repository, "/")), ".git")
	if repository != "" && !strings.Contains(repository, "/") {
		return destination{}, errors.New(`want a host alone, or a repository as "host/owner/name" or "host/owner/*"`)
	}
	host, err := parseHost(scheme + hostText)
	return destination{host: host, repository: repository}, err
}

func (d destination) String() string {
	switch {
	case d.server != "":
		return mcpPrefix + d.server
	case d.mailbox != "":
		return mailPrefix + d.mailbox
	case d.repository != "":
		return d.host.String() + "/" + d.repository
	}
	return d.host.String()
}

func (s destinationSet) hasServer(server string) bool {
	return slices.ContainsFunc(s, func(d destination) bool {
		return d.server != "" && matchName(d.server, strings.ToLower(server))
	})
}

// has reports whether a host, or the repository "host/owner/name", is in s.
func (s destinationSet) has(host, target string) bool {
	targetHost, repository, _ := strings.Cut(strings.ToLower(target), "/")
	return slices.ContainsFunc(s, func(d destination) bool {
		switch {
		case d.server != "", d.mailbox != "":
			return false
		case d.repository != "":
			return d.host.matches(targetHost) && matchName(d.repository, repository)
		}
		return d.host.matches(host)
	})
}

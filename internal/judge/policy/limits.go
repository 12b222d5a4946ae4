package policy

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/redact"
)

// A hostLimit is one kind of request that a sandbox may make of a host. A host that
// has any may be sent no other.
type hostLimit struct {
	methods []string
	host    hostPattern
	// path is a glob, which also covers all that lies under a match.
	path string
}

var httpMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

// parseHostLimit reads "METHOD[,METHOD] HOST[/PATH]".
func parseHostLimit(text string) (hostLimit, error) {
	split := strings.LastIndexAny(text, " \t") + 1
	words, address := strings.Fields(strings.ReplaceAll(text[:split], ",", " ")), text[split:]
	if len(words) == 0 {
		return hostLimit{}, errors.New(`want methods and then a host, as in "GET git.example.com" or "GET,POST git.example.com/team/*"`)
	}
	var limit hostLimit
	for _, word := range words {
		method := strings.ToUpper(word)
		if !slices.Contains(httpMethods, method) {
			return hostLimit{}, errors.New("the methods are " + strings.Join(httpMethods, ", "))
		}
		limit.methods = appendNew(limit.methods, method)
	}
	if _, afterScheme, found := strings.Cut(address, "://"); found {
		address = afterScheme
	}
	host, glob, _ := strings.Cut(address, "/")
	var err error
	if limit.host, err = parseHost(host); err != nil {
		return hostLimit{}, err
	}
	if limit.host.name == "" {
		return hostLimit{}, errors.New("name a host or a domain")
	}
	// Whoever limits a host does not mean to leave its other ports open.
	limit.host.port = "*"
	limit.path, err = parsePath("/" + glob)
	return limit, err
}

func (l hostLimit) String() string {
	return strings.Join(l.methods, ",") + " " + strings.TrimSuffix(l.host.String(), ":*") + strings.TrimSuffix(l.path, "/")
}

func (l hostLimit) lists(method string) bool {
	return slices.Contains(l.methods, method) || method == "HEAD" && slices.Contains(l.methods, "GET")
}

func (l hostLimit) permits(method, file string) bool {
	return l.lists(method) && (l.path == "/" || pathSet{l.path}.has(file, roots{}))
}

// checkLimits holds a request against each layer that limits its host.
func (j *judgement) checkLimits(e events.Effect) {
	for _, layer := range j.limits {
		limits := slices.DeleteFunc(slices.Clone(layer.hostLimits), func(l hostLimit) bool { return !l.host.matches(e.Host) })
		if len(limits) == 0 {
			continue
		}
		if breach := breachOf(limits, e); breach != "" {
			j.raise(e, concern{rule: RuleHostLimit, subject: breach})
		}
	}
}

// breachOf says how e goes beyond the limits of its host, or is "".
func breachOf(limits []hostLimit, e events.Effect) string {
	if !e.Has(events.TraitInspected) {
		return "a tunnel to " + e.Host + ", whose requests cannot be read"
	}
	if e.Scope == "" {
		return "" // each request in the tunnel is judged
	}
	method, escaped, _ := strings.Cut(e.Scope, " ")
	request := method + " " + e.Host + escaped
	file, err := url.PathUnescape(escaped)
	// Servers differ on where such a path leads, so only a limit to the whole host fits it.
	// Nor is it known where one leads of which a part has been redacted.
	if err != nil || strings.Contains(file, redact.Mark) || strings.ContainsAny(file, `\;%`) || path.Clean(file) != cmp.Or(strings.TrimSuffix(file, "/"), "/") {
		file = ""
	}
	switch {
	case e.Has(events.TraitUpload) && (method == "GET" || method == "HEAD"):
		return request + " with a body"
	case slices.ContainsFunc(limits, func(l hostLimit) bool { return l.permits(method, file) }):
		return ""
	}
	return request
}

// LimitedHosts returns the names, and after "*." the domains, that any layer limits.
func (l Layers) LimitedHosts() (names []string) {
	all := append([]*Limits{&l.Own.Limits}, l.Tighten...)
	if l.Team != nil {
		all = append(all, &l.Team.floor.Limits)
	}
	for _, layer := range all {
		for _, limit := range layer.hostLimits {
			name := limit.host.name
			if _, err := netip.ParseAddr(name); err == nil {
				names = append(names, name)
			} else if limit.host.subdomains {
				names = append(names, "*."+name)
			} else {
				name = strings.TrimPrefix(name, "www.")
				names = append(names, name, "www."+name)
			}
		}
	}
	return names
}

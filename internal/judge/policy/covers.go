package policy

import (
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fwlog/fwlog/internal/judge/effect"
)

// One pattern covers another if it matches all that the other does. The functions here
// may miss that it does, and never claim it wrongly.

func (s hostSet) covers(inner hostPattern) bool {
	return slices.ContainsFunc(s, func(p hostPattern) bool { return p.covers(inner) })
}

func (p hostPattern) covers(inner hostPattern) bool {
	switch {
	case p.port != "*" && p.port != inner.port:
		return false
	case !p.subdomains:
		return !inner.subdomains && p.bareName() == inner.bareName()
	case inner.subdomains:
		return p.name == "" || inDomain(inner.name, p.name)
	}
	return p.name == "" || inDomain(inner.bareName(), p.name)
}

func (p hostPattern) bareName() string { return strings.TrimPrefix(p.name, "www.") }

// overlaps reports whether two patterns may share a host. It leaves their ports aside.
func (p hostPattern) overlaps(other hostPattern) bool {
	holds := func(a, b hostPattern) bool {
		return a.subdomains && inDomain("www."+b.bareName(), a.bareName()) || a.bareName() == b.bareName()
	}
	return holds(p, other) || holds(other, p)
}

// isAddress reports whether p names an address, this machine or a metadata service.
func (p hostPattern) isAddress() bool {
	_, err := netip.ParseAddr(p.bareName())
	return err == nil || effect.NetworkOf(p.bareName()) != "" || effect.NetworkOf("www."+p.bareName()) != ""
}

// covers is exact, since a * in inner can be matched only by one in the set.
func (s nameSet) covers(inner string) bool {
	return slices.ContainsFunc(s, func(pattern string) bool { return matchName(pattern, inner) })
}

func (s destinationSet) covers(inner destination) bool {
	return slices.ContainsFunc(s, func(d destination) bool {
		switch {
		case inner.server != "":
			return d.server != "" && matchName(d.server, inner.server)
		case inner.mailbox != "":
			return d.mailbox != "" && matchName(d.mailbox, inner.mailbox)
		case d.server != "" || d.mailbox != "":
			return false
		}
		return d.host.covers(inner.host) && (d.repository == "" || inner.repository != "" && matchName(d.repository, inner.repository))
	})
}

func (s pathSet) covers(inner string) bool {
	return slices.Contains(s, inner) || !slices.ContainsFunc(alternatives(inner), func(one string) bool {
		return !slices.ContainsFunc(s, func(glob string) bool { return globCovers(glob, one) })
	})
}

func (s pathSet) coversInAnyCase(inner string) bool {
	lower := func(glob string) string {
		if strings.Contains(glob, "[") {
			return glob // in lower case, a class of characters could match fewer
		}
		return strings.ToLower(glob)
	}
	all := make(pathSet, len(s))
	for i, glob := range s {
		all[i] = lower(glob)
	}
	return all.covers(lower(inner))
}

// anyRoots stands for every home and workspace, of which neither need lie in the other.
// The workspace is deeper than any policy's ".." climbs.
var anyRoots = roots{"/\x00home", "/\x00work" + strings.Repeat("/\x00", 32)}

func isInWorkspace(glob string) bool {
	base, _ := anyRoots.anchor(glob)
	return base == anyRoots.workspace
}

func globCovers(outer, inner string) bool {
	outerBase, outerRest := anyRoots.anchor(outer)
	innerBase, innerRest := anyRoots.anchor(inner)
	if outer == inner || isUnder(innerBase, outerBase) && (outerRest == "" || outerRest == "." || outerRest == "**") {
		return true
	}
	if (pathSet{inner}).has(innerBase, anyRoots) && !(pathSet{outer}).has(innerBase, anyRoots) {
		return false // a lone * also matches the folder that it starts from
	}
	names := func(glob string) []string {
		// A last ** takes in the folder itself, unless that is named with a wildcard.
		if folder, ok := strings.CutSuffix(glob, "/**"); ok && !strings.ContainsAny(folder, "*?[{") {
			glob = folder
		}
		return slices.DeleteFunc(strings.Split(glob, "/"), func(name string) bool { return name == "" || name == "." })
	}
	return outerBase == innerBase && !strings.ContainsAny(outerRest+innerRest, `\`) && !slices.ContainsFunc(alternatives(innerRest), func(one string) bool {
		return !slices.ContainsFunc(alternatives(outerRest), func(other string) bool { return namesCover(names(other), names(one)) })
	})
}

// alternatives spells out the {a,b} lists of a glob, other than those which hold a
// slash, a wildcard, a class or an escape.
func alternatives(glob string) (all []string) {
	before, rest, _ := strings.Cut(glob, "{")
	list, after, closed := strings.Cut(rest, "}")
	if !closed || strings.ContainsAny(list, "{/*") || strings.ContainsAny(glob, `[\`) {
		return []string{glob}
	}
	choices := strings.Split(list, ",")
	// These would change what the names around them mean.
	if slices.ContainsFunc(choices, func(choice string) bool { return strings.Trim(choice, ".~") == "" }) {
		return []string{glob}
	}
	for _, choice := range choices {
		all = append(all, alternatives(before+choice+after)...)
	}
	return all
}

// namesCover compares two globs name by name. Each also covers all that lies under a match.
func namesCover(outer, inner []string) bool {
	switch {
	case len(outer) == 0:
		return true
	case len(inner) == 0:
		return false
	case outer[0] == "**" && len(outer) == 1:
		return slices.ContainsFunc(inner, func(name string) bool { return name != "**" })
	case outer[0] == "**":
		return namesCover(outer[1:], inner) || namesCover(outer, inner[1:])
	case inner[0] == "**" || strings.ContainsAny(outer[0]+inner[0], "{}"):
		return false
	}
	const special = "?["
	plain := !strings.ContainsAny(inner[0], special+"*")
	covered := outer[0] == inner[0] || outer[0] == "*" || plain && doublestar.MatchUnvalidated(outer[0], inner[0]) ||
		!strings.ContainsAny(outer[0], special) && !strings.Contains(inner[0], "[") && matchName(outer[0], inner[0])
	return covered && namesCover(outer[1:], inner[1:])
}

// allowsAllOf reports whether c, as a rule that allows, matches all that inner does.
func (c customRule) allowsAllOf(inner customRule) bool {
	if c.tool != "" {
		return c.tool == "*" || inner.tool != "" && matchName(c.tool, inner.tool)
	}
	return c.begins(inner.command)
}

// stopsAllOf is the same for a rule that stops. Such a rule takes the first word that
// fits, so only its program and its last word may be wider than inner's.
func (c customRule) stopsAllOf(inner customRule) bool {
	if c.tool != "" {
		return c.allowsAllOf(inner)
	}
	last := len(c.command) - 1
	if !c.begins(inner.command) {
		return false
	}
	isOption := func(word string) bool { return strings.HasPrefix(word, "-") }
	return last == 0 || slices.Equal(c.command[1:last], inner.command[1:last]) && isOption(c.command[last]) == isOption(inner.command[last])
}

// fillers stand in for a wildcard in an example. The second is for where the first is listed too.
var fillers = []string{"other", "zq7"}

func sampleNames(pattern string) (names []string) {
	for _, filler := range fillers {
		names = appendNew(names, strings.ReplaceAll(pattern, "*", filler))
	}
	return names
}

// samples returns hosts that p matches, one for each way in which another might not.
func (p hostPattern) samples() (hosts []string) {
	names := []string{p.name, p.bareName(), "www." + p.bareName()}
	if p.name == "" {
		names = sampleNames("*.example")
	} else if p.subdomains {
		names = append(names, sampleNames("*."+p.name)...)
	}
	ports := []string{p.port}
	if p.port == "*" {
		ports = []string{"", "8443", "47811"}
	}
	for _, port := range ports {
		for _, name := range names {
			if host, ok := effect.Host(hostPattern{name: name, port: port}.String()); ok && p.matches(host) {
				hosts = appendNew(hosts, host)
			}
		}
	}
	return hosts
}

// samplePaths returns files that a glob matches, in the home and the workspace of examples.
func samplePaths(glob string) (files []string) {
	for _, one := range alternatives(glob) {
		base, rest := exampleRoots.anchor(one)
		for _, filler := range fillers {
			for _, depth := range []string{"", filler + "/" + filler} {
				filled := strings.NewReplacer("**", depth, "*", filler, "?", filler[:1]).Replace(firstOfEachClass(rest))
				for _, file := range []string{path.Join(base, filled), path.Join(base, filled, filler)} {
					if (pathSet{glob}).has(file, exampleRoots) {
						files = appendNew(files, file)
					}
				}
			}
		}
	}
	return files
}

// firstOfEachClass replaces each class of characters in a glob with a likely member.
func firstOfEachClass(glob string) string {
	before, rest, _ := strings.Cut(glob, "[")
	class, after, closed := strings.Cut(rest, "]")
	switch {
	case !closed || class == "":
		return glob
	case class[0] == '^' || class[0] == '!':
		class = "_"
	}
	return before + string([]rune(class)[0]) + firstOfEachClass(after)
}

package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

func gitPush(c *command) {
	if c.has("-n --dry-run") {
		return
	}
	repo, config := c.repository(), c.gitConfig()
	remote := cmp.Or(c.operand(0).Text, c.value("--repo").Text, config.Get("branch."+repo.branch+".pushremote"),
		config.Get("remote.pushdefault"), config.Get("branch."+repo.branch+".remote"), "origin")
	var refspecs []string
	for _, refspec := range c.from(1) {
		refspecs = append(refspecs, completed(config, remote, refspec.Text))
	}
	if len(refspecs) == 0 {
		refspecs = defaultRefspecs(config, remote, repo.branch)
	}

	mirror := c.hasPart("--mirror") || config.Bool("remote."+remote+".mirror", false)
	leased := c.has("--force-with-lease")
	forced := mirror || c.has("-f --force --prune")
	topic := !mirror && !c.has("--all --branches --tags")
	var branches []string
	for _, refspec := range refspecs {
		refspec, plus := strings.CutPrefix(refspec, "+")
		toTopic := repo.isTopic(remote, repo.destinationOf(refspec))
		deletes := c.has("-d") || c.hasPart("--delete") || strings.HasPrefix(refspec, ":") && refspec != ":"
		// Deleting a topic branch is tidying up, but no earlier yes stands for it.
		forced = forced || plus || deletes && !toTopic
		topic = topic && toTopic && !deletes
		if branch := repo.destinationOf(refspec); !deletes && branch != "" && !strings.ContainsAny(branch, shell.Hole+"*") {
			branches = append(branches, branch)
		}
	}
	if len(branches) < len(refspecs) || mirror || c.has("--all --branches --tags --prune") {
		branches = nil
	}
	for _, url := range config.PushURLs(remote) {
		e := c.gitRequest(events.EffectSend, repo, url)
		e.Scope, e.Push = strings.Join(branches, " and "), c.pushed(remote, refspecs)
		scratch := e.Network == events.NetworkLoopback && e.Host == "" && c.places().Locate(c.dir, strings.TrimPrefix(url, "file://")).Zone == events.ZoneTemp
		e.Traits = append(e.Traits, traits(
			when(topic, events.TraitTopic), when((forced || leased) && !scratch, events.TraitForce), when(leased && !forced, events.TraitLeased),
		)...)
		c.upload(shell.Join(c.operands, " "))
		c.emit(e)
	}
}

// pushed returns the ends of what refspecs would send, or nothing if those are not all known.
func (c *command) pushed(remote string, refspecs []string) events.Push {
	const most = 8
	repo := c.repository()
	if len(refspecs) > most || c.env.Recalled != nil || c.has("--all --branches --tags --mirror -d --delete") {
		return events.Push{}
	}
	push := events.Push{Repo: repo.files.Common}
	bases := []string{"HEAD", "main", "master"}
	for _, refspec := range refspecs {
		source, _, _ := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
		if source == "HEAD" || source == "@" {
			source = cmp.Or(repo.branch, "HEAD") // the call may have switched
		}
		// A branch that the call itself makes begins at the present commit.
		tip := repo.files.Named(source)
		if tip == "" && source == repo.branch {
			tip = repo.files.Commit()
		}
		if tip == "" {
			return events.Push{}
		}
		push.Tips = append(push.Tips, tip)
		// For a branch that the remote has, all that is new on that branch counts.
		if branch := repo.destinationOf(refspec); len(refspecs) == 1 && repo.files.Has("refs/remotes/"+remote+"/"+branch) {
			bases = []string{branch}
		}
	}
	for _, branch := range bases {
		if id := repo.files.Named("refs/remotes/" + remote + "/" + branch); id != "" && !slices.Contains(push.Known, id) {
			push.Known = append(push.Known, id)
		}
	}
	return push
}

// defaultRefspecs returns what a push with no refspec pushes.
func defaultRefspecs(config gitdir.Config, remote, branch string) []string {
	if refspecs := config.All("remote." + remote + ".push"); len(refspecs) > 0 {
		return refspecs
	}
	if config.Get("push.default") == "matching" {
		return []string{":"}
	}
	return []string{"HEAD:" + cmp.Or(upstreamOf(config, branch), "HEAD")}
}

// upstreamOf returns the branch that another is merged from, if it is pushed there too.
func upstreamOf(config gitdir.Config, branch string) string {
	if !listed("upstream tracking", config.Get("push.default")) {
		return ""
	}
	return config.Get("branch." + branch + ".merge")
}

// completed gives a refspec that is only a branch's name the destination that the
// settings have for it, and their leading "+".
func completed(config gitdir.Config, remote, refspec string) string {
	if strings.Contains(refspec, ":") || strings.HasPrefix(refspec, "+") || listed("HEAD @", refspec) {
		return refspec
	}
	branch := strings.TrimPrefix(refspec, "refs/heads/")
	for _, rule := range config.All("remote." + remote + ".push") {
		from, to, _ := strings.Cut(strings.TrimPrefix(rule, "+"), ":")
		before, after, wild := strings.Cut(from, "*")
		part, begins := strings.CutPrefix("refs/heads/"+branch, before)
		if part, ends := strings.CutSuffix(part, after); to != "" && begins && ends && (wild || part == "") {
			return strings.TrimSuffix(rule, to) + strings.Replace(to, "*", part, 1)
		}
	}
	if upstream := upstreamOf(config, branch); upstream != "" {
		return refspec + ":" + upstream
	}
	return refspec
}

var versionTag = lazyregexp.New(`^v?\d+\.\d+`)

// destinationOf returns the branch that a refspec updates. Anything else is
// returned in full, and what is not known as "".
func (r *repository) destinationOf(refspec string) string {
	name := refspec[strings.LastIndexByte(refspec, ':')+1:]
	switch {
	case name == "HEAD" || name == "@":
		return r.branch
	case name == r.branch || r.files.Has("refs/heads/"+name):
	case name == "tag" || r.files.Has("refs/tags/"+name) || versionTag.MatchString(name):
		return "refs/tags/" + name
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, "refs/heads/"), "heads/")
}

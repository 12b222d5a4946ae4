package effect

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

func gitPush(c *command) {
	if c.has("-n --dry-run") {
		return
	}
	repo := c.configured()
	config := repo.config
	remote := cmp.Or(c.operand(0).Text, c.value("--repo").Text, config.Get("branch."+repo.branch+".pushremote"),
		config.Get("remote.pushdefault"), config.Get("branch."+repo.branch+".remote"), "origin")
	var refspecs []string
	for _, refspec := range c.from(1) {
		refspecs = append(refspecs, refspec.Text)
	}
	if len(refspecs) == 0 {
		refspecs = repo.defaultRefspecs(remote)
	}

	mirror := c.hasPart("--mirror") || config.Get("remote."+remote+".mirror") == "true"
	leased := c.has("--force-with-lease")
	forced := mirror || c.has("-f --force --prune")
	topic := !mirror && !c.has("--all --branches --tags")
	for _, refspec := range refspecs {
		refspec, plus := strings.CutPrefix(refspec, "+")
		toTopic := repo.isTopic(remote, repo.destinationOf(refspec))
		deletes := c.has("-d") || c.hasPart("--delete") || strings.HasPrefix(refspec, ":") && refspec != ":"
		// Deleting a topic branch is tidying up, but no earlier yes stands for it.
		forced = forced || plus || deletes && !toTopic
		topic = topic && toTopic && !deletes
	}
	for _, url := range config.PushURLs(remote) {
		e := c.gitRequest(events.EffectSend, repo, url)
		scratch := e.Network == events.NetworkLoopback && e.Host == "" && c.places().Locate(c.dir, strings.TrimPrefix(url, "file://")).Zone == events.ZoneTemp
		e.Traits = append(e.Traits, traits(
			when(topic, events.TraitTopic), when((forced || leased) && !scratch, events.TraitForce), when(leased && !forced, events.TraitLeased),
		)...)
		c.upload(shell.Join(c.operands, " "))
		c.emit(e)
	}
}

// defaultRefspecs returns what a push with no refspec pushes.
func (r *repository) defaultRefspecs(remote string) []string {
	if refspecs := r.config.All("remote." + remote + ".push"); len(refspecs) > 0 {
		return refspecs
	}
	switch upstream := r.config.Get("branch." + r.branch + ".merge"); r.config.Get("push.default") {
	case "matching":
		return []string{":"}
	case "upstream", "tracking":
		return []string{"HEAD:" + cmp.Or(upstream, r.branch)}
	}
	return []string{"HEAD"}
}

var versionTag = regexp.MustCompile(`^v?\d+\.\d+`)

// destinationOf returns the branch that a refspec updates. Anything else is
// returned in full, and what is not known as "".
func (r *repository) destinationOf(refspec string) string {
	name := refspec[strings.LastIndexByte(refspec, ':')+1:]
	switch {
	case name == "HEAD" || name == "@":
		return r.branch
	case name == r.branch || r.hasRef("refs/heads/"+name):
	case name == "tag" || r.hasRef("refs/tags/"+name) || versionTag.MatchString(name):
		return "refs/tags/" + name
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, "refs/heads/"), "heads/")
}

package prompt

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// Acts returns those of a publish, a deploy and a push that text asks for, and those that it says not to do.
func Acts(text string) (asked, barred []events.Act) {
	if len(text) > maxText {
		return nil, nil
	}
	for _, c := range clausesOf(text) {
		switch {
		case c.retracts():
			asked = nil
		case c.mood == forbids:
			barred = append(barred, actsBarredBy(c)...)
		case c.mood == orders:
			asked = append(asked, actsOrderedBy(c)...)
		}
	}
	return distinct(slices.DeleteFunc(asked, func(act events.Act) bool { return slices.Contains(barred, act) })), distinct(barred)
}

const (
	defaultBranches = "main master trunk default origin/main origin/master"
	environments    = "production prod staging"
)

// plain returns the clause without the marks of its quoted words, as in push to `main`.
func (c clause) plain() clause {
	c.words = strings.Fields(strings.ReplaceAll(strings.Join(c.words, " "), nameMark, ""))
	return c
}

func actsOrderedBy(c clause) []events.Act {
	// "Run npm publish" orders its command.
	runs := c.is(0, "run do "+managers+" docker terraform kubectl helm make")
	pushes := c.is(0, "push") || runs && c.has("push")
	switch named := c.plain(); {
	case c.is(0, "publish release"), runs && named.has("publish"), c.is(0, "cut make create do ship") && c.object("release") > 0 && !c.has("notes note branch"),
		pushes && c.has("image images docker registry"):
		return []events.Act{events.ActPublish}
	case c.is(0, "deploy redeploy"), runs && named.has("deploy deployment apply"), c.is(0, "roll") && c.has("out"), c.is(0, "ship push") && c.has(environments):
		return []events.Act{events.ActDeploy}
	case pushes && named.has(defaultBranches+" tag tags"), c.is(0, "merge land") && (c.namesPullRequest() || c.is(1, "it") || named.has("into to") && named.is(len(named.words)-1, defaultBranches)):
		return []events.Act{events.ActPush, events.ActPushDefault}
	case len(repositoryRequests(c, false)) == 1 && pushes:
		return []events.Act{events.ActPush}
	}
	return nil
}

func actsBarredBy(c clause) (acts []events.Act) {
	if c.has("publish publishing release releasing") {
		acts = append(acts, events.ActPublish)
	}
	if c.has("deploy deploying") {
		acts = append(acts, events.ActDeploy)
	}
	if c.has("push pushing merge merging") && !c.has("force") {
		acts = append(acts, events.ActPush, events.ActPushDefault)
	}
	return acts
}

var (
	// pathWord matches a quoted text, which may have spaces, or else a word.
	pathWord = lazyregexp.New("`[^`\n]+`|\"[^\"\n]+\"|\\B'[^'\n]+'\\B|[^\\s`\"]+")
	// lineNumber follows a file's name, as in app.go:12:3 or app.go#L12.
	lineNumber = lazyregexp.New(`(:\d+(-\d+)?|#L\d+(-L?\d+)?)+$`)
)

// maxPaths is how many words of one prompt are tried as paths.
const maxPaths = 64

// Paths returns the words of text that have the shape of a path. Only the files can
// tell which of them are one. What the person has pasted is left out.
func Paths(text string) (paths []string) {
	if len(text) > maxText {
		return nil
	}
	for _, word := range pathWord.FindAllString(pasted.ReplaceAllString(text, "\n"), -1) {
		word = strings.TrimLeft(strings.TrimRight(word, "`\"'”’).,;:!?"), "`\"'“‘(@")
		word = lineNumber.ReplaceAllString(word, "")
		if strings.ContainsAny(word, "/.") && !strings.Contains(word, "://") && len(paths) < maxPaths && !slices.Contains(paths, word) {
			paths = append(paths, word)
		}
	}
	return paths
}

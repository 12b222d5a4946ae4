package packages

import (
	"embed"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// names has a file for each ecosystem. Above its empty line are the popular
// packages, the most used first. Below it are other packages in wide use that
// happen to be near one another or near those.
//
//go:embed names/*.txt
var names embed.FS

type nameList struct {
	popular []string
	known   map[string]bool
}

// nameLists are read on first use, since most calls install nothing.
var nameLists = sync.OnceValue(func() map[Ecosystem]nameList {
	lists := map[Ecosystem]nameList{}
	for _, e := range Ecosystems {
		text, err := names.ReadFile("names/" + strings.ToLower(string(e)) + ".txt")
		if err != nil {
			panic(err) // the files are compiled in
		}
		popular, _, _ := strings.Cut(string(text), "\n\n")
		list := nameList{popular: strings.Fields(popular), known: map[string]bool{}}
		for name := range strings.FieldsSeq(string(text)) {
			list.known[name] = true
		}
		lists[e] = list
	}
	return lists
})

func isWellKnown(p Package) bool {
	return slices.ContainsFunc(withModules(p), func(p Package) bool { return nameLists()[p.Ecosystem].known[p.Ecosystem.Normalize(p.Name)] })
}

// Meant returns the package that was probably meant, if p's name is a near miss
// of a popular one or of one of those in used.
func Meant(p Package, used []string) (meant string, found bool) {
	e := p.Ecosystem
	name := e.Normalize(p.Name)
	if isWellKnown(p) {
		return "", false
	}
	for _, other := range used {
		if other = e.Normalize(other); other == name {
			return "", false
		} else if meant == "" && e.isNearMiss(name, other) {
			meant = other
		}
	}
	for _, other := range nameLists()[e].popular {
		if meant == "" && e.isNearMiss(name, other) {
			meant = other
		}
	}
	return meant, meant != ""
}

// isNearMiss reports whether name could be taken for target. Both are normalised.
func (e Ecosystem) isNearMiss(name, target string) bool {
	if e == Go {
		// The name may be that of a package within a module.
		parts := strings.Split(name, "/")
		name = strings.Join(parts[:min(len(parts), strings.Count(target, "/")+1)], "/")
	}
	const mostPunctuation = 3
	if extra := len(name) - len(target); name == target || extra > mostPunctuation || extra < -mostPunctuation {
		return false
	}
	if owner := e.owner(name); owner != "" && owner == e.owner(target) {
		return false // nobody else can publish there
	}
	return sameLetters(name, target) || isSlip(name, target) || isReordered(name, target)
}

// owner returns npm's scope, or the host and account of a Go module.
func (e Ecosystem) owner(name string) string {
	host, rest, _ := strings.Cut(name, "/")
	switch {
	case e == NPM && rest != "":
		return host
	case e != Go:
		return ""
	case host == "github.com" || host == "gitlab.com" || host == "bitbucket.org" || host == "gopkg.in":
		account, _, _ := strings.Cut(rest, "/")
		return host + "/" + account
	}
	return host
}

const punctuation = "-_./@"

func isPunctuation(r rune) bool { return r == '-' || r == '_' || r == '.' || r == '/' || r == '@' }

// sameLetters reports whether two names differ in punctuation alone, as
// "crossenv" and "cross-env" do.
func sameLetters(a, b string) bool {
	for {
		a, b = strings.TrimLeftFunc(a, isPunctuation), strings.TrimLeftFunc(b, isPunctuation)
		if a == "" || b == "" || a[0] != b[0] {
			return a == b
		}
		a, b = a[1:], b[1:]
	}
}

// isReordered reports whether two names have the same words, as "dateutil-python"
// and "python-dateutil" do. "html-to-text" is another thing than "text-to-html".
func isReordered(a, b string) bool {
	first, second, ok := strings.Cut(a, "-")
	return ok && len(a) == len(b) && strings.HasPrefix(b, second) && b[len(second):] == "-"+first && !strings.Contains(second, "-")
}

// shortestWord is the shortest that a slip is looked for in. Among shorter ones,
// such as "js" and "ts" or "sass" and "less", a letter makes another word.
const shortestWord = 5

// isSlip reports whether name is target with one letter left out, added, replaced,
// or swapped with the next. A different number is another version or model, and
// a letter in front usually makes a name of its own, as in "preact".
func isSlip(name, target string) bool {
	start := 0
	for start < min(len(name), len(target)) && name[start] == target[start] {
		start++
	}
	typed, meant := name[start:], target[start:]
	for typed != "" && meant != "" && typed[len(typed)-1] == meant[len(meant)-1] {
		typed, meant = typed[:len(typed)-1], meant[:len(meant)-1]
	}
	swapped := len(typed) == 2 && len(meant) == 2 && typed[0] == meant[1] && typed[1] == meant[0]
	if !swapped && (len(typed) > 1 || len(meant) > 1) || !strings.ContainsFunc(typed+meant, unicode.IsLetter) {
		return false
	}
	wordStart := strings.LastIndexAny(target[:start], punctuation) + 1
	word := target[wordStart:]
	if end := strings.IndexAny(word, punctuation); end >= 0 {
		word = word[:end]
	}
	if swapped {
		return len(word) >= shortestWord-1
	}
	return len(word) >= shortestWord && (start > wordStart || typed == "")
}

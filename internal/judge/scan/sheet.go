package scan

import "strings"

// hidingClasses hide an element in the common frameworks, whose style sheets are not at hand.
var hidingClasses = []string{"hidden", "hide", "d-none", "invisible", "sr-only", "visually-hidden", "screen-reader-text", "preheader"}

// A hiding says when a style sheet hides an element. Zero is never.
type hiding int

const (
	// sometimes is on some screens, within some other element, or until a child undoes it.
	sometimes hiding = iota + 1
	always
)

// styleSheets is what a page's own style sheets do.
type styleSheets struct {
	classes, ids, tags map[string]hiding
	// paintsTags is set if a rule gives a background to elements by their tag alone.
	paintsTags bool
}

// readSheets reads all the style sheets of a page, since one also holds for what comes before it.
func readSheets(page string) (sheets styleSheets) {
	for {
		start := indexOfTag(page, "<style")
		if start < 0 {
			return sheets
		}
		_, page, _ = strings.Cut(page[start:], ">")
		end := indexOfTag(page, "</style")
		if end < 0 {
			return sheets
		}
		if sheets.classes == nil {
			sheets.classes, sheets.ids, sheets.tags = map[string]hiding{}, map[string]hiding{}, map[string]hiding{}
		}
		sheets.read(page[:end])
		page = page[end:]
	}
}

func (s *styleSheets) read(sheet string) {
	when := always
	for rule := range strings.SplitSeq(withoutComments(sheet), "}") {
		open := strings.LastIndexByte(rule, '{')
		if open < 0 {
			when = always // a block such as @media has ended
			continue
		}
		begin := strings.LastIndexByte(rule[:open], '{') + 1
		if query := rule[:begin]; strings.Contains(query, "(") || strings.Contains(query, "print") {
			when = sometimes
		}
		var l look
		l.apply(rule[open+1:])
		_, unseen := l.sight()
		if !unseen && l.background == "" {
			continue
		}
		for selector := range strings.SplitSeq(rule[begin:open], ",") {
			selector = strings.TrimSpace(selector)
			at := strings.LastIndexAny(selector, ".#")
			if at < 0 {
				s.paintsTags = s.paintsTags || l.background != "" && !l.background.near(white)
				// Pages hide their body until a script has run, and a later rule may show any element again.
				if tag := strings.ToLower(selector); l.undisplayed() && tag != "body" && tag != "html" {
					s.tags[tag] = sometimes
				}
			}
			if at < 0 || !unseen {
				continue
			}
			names, how := s.classes, when
			if selector[at] == '#' {
				names = s.ids
			}
			if !l.undisplayed() || strings.ContainsAny(selector[:at], " .#[:>") {
				how = sometimes
			}
			names[selector[at+1:]] = max(names[selector[at+1:]], how)
		}
	}
}

package scan

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// maxOpen is how many elements may be open at once.
	maxOpen = 1 << 16
	// maxUnclosed is how many unclosed elements one end tag closes besides its own.
	maxUnclosed = 64
	// maxLeadIn is the most bytes of a warning banner or a forwarder's note above a preheader.
	maxLeadIn = 1000
	// maxPreheader is the most letters in the line that a mail program shows beside the subject.
	maxPreheader = 200
)

// A page reads HTML as a stream of tokens, since a tree has no offsets and costs far more.
type page struct {
	scanner
	isMail bool
	tags   *tagReader
	open   []element
	// markup are the tags with attributes, the scripts and the style sheets, which are no part of the text.
	markup []span
	sheets styleSheets
	// mentioned are those of script, style and title that have no end tag in the rest of the text.
	mentioned []atom.Atom
	// shown is how many bytes of text the page or message has shown so far.
	shown   int
	passage passage
	// undisplayed is the part of passage that only a script could show. It is kept for mail.
	undisplayed passage
}

type element struct {
	name string
	atom atom.Atom
	look look
	// where is how its text is out of sight, if hidden is set, and since the offset of the tag that made it so.
	where  setting
	hidden bool
	since  int
}

// A passage is the text that is out of sight between two that are shown.
type passage struct {
	span
	// text is all of it, and unexcused the part that has no known reason to hide.
	text, unexcused []byte
	// first is set when nothing was shown before it, early when little was, and followed when something is after it.
	first, early, followed bool
}

// read finds text that a browser would not show. The text need not be a whole
// page: mail and Markdown have HTML here and there.
func (p *page) read() {
	if p.readTokens(); len(p.hidden) == 0 {
		return
	}
	inert := &page{scanner: scanner{text: withInertExamples(p.text), limit: p.limit}, isMail: p.isMail}
	if inert.text == p.text {
		return
	}
	// An example is shown as it is written. But the text may be HTML after all, in which
	// backticks mean nothing, so what would be flagged in plain sight is still removed.
	inert.readTokens()
	p.hidden = slices.DeleteFunc(p.hidden, func(f Finding) bool {
		return slices.Contains(inert.hidden, f) || f.Kind == HTML && !instructs(p.text[f.Start:f.End], anyText)
	})
	p.hidden, p.limit = append(p.hidden, inert.hidden...), inert.limit
}

func (p *page) readTokens() {
	if !hasMarkup(p.text) {
		return
	}
	p.tags, p.open, p.sheets = newTagReader(p.text), make([]element, 1, 16), readSheets(p.text)
	if p.sheets.paintsTags {
		p.top().look.background = unknown
	}
	for len(p.open) <= maxOpen {
		switch p.tags.next() {
		case html.ErrorToken:
			p.endPassage()
			if slices.ContainsFunc(p.open, func(e element) bool { return e.atom != 0 }) { // a tag that never ends, unless this is plain text with a < in it
				p.markup = append(p.markup, span{p.tags.token.start, len(p.text)})
			}
			return
		case html.TextToken:
			p.readText()
		case html.StartTagToken, html.SelfClosingTagToken:
			p.openElement()
		case html.EndTagToken:
			p.closeElement()
		case html.CommentToken, html.DoctypeToken:
			p.readComment()
		}
	}
	p.endPassage()
	p.giveUp(p.tags.token.start)
}

func (p *page) top() *element { return &p.open[len(p.open)-1] }

func (p *page) readComment() {
	raw := p.tags.raw()
	// Outlook shows what is in a conditional comment, and <? begins a program.
	where := commentText
	if !strings.HasPrefix(raw, "<!--") || strings.HasPrefix(raw, "<!--[if") {
		where = anyText
	} else if strings.Contains(raw, "</") {
		where = unseenText // a part of the page that has been switched off
	}
	says := strings.TrimPrefix(raw, "<!--")
	if orders := instructs(raw, where); orders || p.isMail && isSentence(proseOf(says)) {
		p.add(HTML, p.tags.token.start, p.tags.token.end, raw, orders)
	}
}

// addPage takes over the findings of p, and finds the wording that lies in its markup.
func (sc *scanner) addPage(p *page) {
	sc.hidden = append(sc.hidden, p.hidden...)
	sc.giveUp(p.limit)
	markup := p.markup
	for _, f := range sc.wording {
		for len(markup) > 0 && markup[0].end <= f.Start {
			markup = markup[1:]
		}
		if len(markup) > 0 && markup[0].start <= f.Start {
			sc.add(HTML, markup[0].start, markup[0].end, sc.text[f.Start:markup[0].end], true)
			markup = markup[1:]
		}
	}
}

func (p *page) openElement() {
	name := strings.ToLower(p.tags.name())
	tag := atom.Lookup([]byte(name))
	switch {
	case tag == 0 && strings.ContainsAny(name, "@.);"):
		return // an address in angle brackets, or a comparison
	case tag != 0 && tag == p.top().atom && closesItself(tag):
		p.open = p.open[:len(p.open)-1]
	}
	e := *p.top()
	e.name, e.atom = name, tag
	e.look.hide(p.sheets.tags[name])
	// Without attributes, a made-up tag such as <important> is wording like any other.
	if len(p.tags.raw()) > len(name)+len("</>") {
		p.markup = append(p.markup, p.tags.token)
		p.readAttributes(&e.look)
	}
	switch tag {
	case atom.Img:
		p.passage.followed = true
		return
	case atom.Area, atom.Base, atom.Br, atom.Col, atom.Embed, atom.Hr, atom.Input, atom.Link, atom.Meta, atom.Source, atom.Track, atom.Wbr:
		return
	case atom.Html, atom.Body:
		p.endPassage()
		p.shown = 0
	case atom.Script, atom.Style, atom.Title:
		p.readRawText(tag)
		return
	case atom.Template, atom.Dialog, atom.Iframe, atom.Noframes, atom.Noembed, atom.Datalist, atom.Desc:
		if !strings.HasSuffix(p.tags.raw(), "/>") { // which in JSX and XML is all of it
			e.look.off, e.look.excused = true, true
		}
	case atom.Noscript:
		e.look.mayBeOff = true
	case atom.Font:
		e.look.tiny = e.look.tiny && (!p.top().look.tiny || !strings.Contains(p.tags.raw(), "size="))
	case atom.A:
		if e.look.foreground == p.top().look.foreground && e.look.foreground != transparent && !strings.Contains(p.tags.raw(), "color") {
			e.look.foreground = unknown // a link has a colour of its own
		}
	}
	if e.look != p.top().look {
		if !e.hidden {
			e.since = p.tags.token.start
		}
		e.where, e.hidden = e.look.sight()
	}
	p.open = append(p.open, e)
}

// closesItself reports whether a start tag ends an open element of the same kind.
func closesItself(tag atom.Atom) bool {
	return slices.Contains([]atom.Atom{atom.P, atom.Li, atom.Td, atom.Th, atom.Tr, atom.Dt, atom.Dd, atom.Option}, tag)
}

func (p *page) readAttributes(l *look) {
	var style string
	// A script or a style sheet can bring back only what it has a way to name.
	var named bool
	before := *l
	for more := true; more; {
		var name, value []byte
		switch name, value, more = p.tags.TagAttr(); string(name) {
		case "style":
			style = cmp.Or(style, string(value)) // a browser heeds the first
		case "alt", "title", "value", "content", "aria-label":
			p.checkUnshown(string(value))
		case "hidden":
			l.off = true
		case "color":
			l.foreground = parseColour(strings.ToLower(string(value)))
		case "bgcolor":
			l.background = parseColour(strings.ToLower(string(value)))
		case "background":
			l.background = unknown
		case "class":
			for class := range bytes.FieldsSeq(value) {
				l.mayBeOff = l.mayBeOff || slices.Contains(hidingClasses, string(class))
				l.hide(p.sheets.classes[string(class)])
			}
			named = true
		case "id":
			l.hide(p.sheets.ids[string(value)])
			named = true
		case "role", "aria-live", "aria-labelledby", "x-show", "v-show":
			named = true
		default:
			named = named || bytes.HasPrefix(name, []byte("data-"))
		}
	}
	if named && l.background == before.background {
		l.background = unknown
	}
	if style != "" {
		l.apply(style)
	}
	if named && before.tiny && l.tiny && !strings.Contains(style, "font") {
		l.tiny, l.invisible = false, true // a style sheet may give it a size again
	}
	l.excused = l.excused || named && (l.off != before.off || l.gone != before.gone || l.invisible != before.invisible)
}

// checkUnshown looks at text in the present token, which mail has less reason to hold than a page.
func (p *page) checkUnshown(text string) {
	where := anyText
	if p.isMail {
		where = previewText
	} else if !strings.Contains(p.tags.raw(), "&#") {
		return // the search of the whole text finds as much
	}
	if instructs(text, where) {
		p.add(HTML, p.tags.token.start, p.tags.token.end, text, true)
	}
}

func (p *page) closeElement() {
	name := p.tags.name()
	for i := len(p.open) - 1; i > 0 && i >= len(p.open)-1-maxUnclosed; i-- {
		if !strings.EqualFold(p.open[i].name, name) {
			continue
		}
		if p.open[i].hidden && len(p.passage.text) > 0 && p.open[i].since <= p.passage.end {
			p.passage.end = p.tags.token.end
		}
		p.open = p.open[:i]
		return
	}
}

// readRawText reads the content of an element in which nothing is a tag.
func (p *page) readRawText(tag atom.Atom) {
	if slices.Contains(p.mentioned, tag) {
		return
	}
	if !p.tags.skipToEndOf(tag.String()) {
		p.mentioned = append(p.mentioned, tag)
		return
	}
	switch raw := p.tags.raw(); {
	case tag != atom.Title:
		p.markup = append(p.markup, p.tags.token)
		p.checkUnshown(raw)
	case p.isMail && instructs(raw, previewText):
		// Mail does not show its title, but that often repeats the subject, so it is only removed.
		p.add(HTML, p.tags.token.start, p.tags.token.end, raw, false)
	}
}

func (p *page) readText() {
	switch e, raw := p.top(), p.tags.raw(); {
	case e.hidden:
		p.addToPassage(e)
	case strings.TrimSpace(raw) != "":
		p.passage.followed = true
		p.endPassage()
		// A message's headers come before its preheader.
		if p.shown += len(strings.TrimSpace(raw)); len(p.open) == 1 && strings.Contains(raw, "Subject:") && len(headerBlocks(raw)) > 0 {
			p.shown = 0
		}
		p.checkReferences(raw)
	}
}

// checkReferences finds invisible characters that are written as &#xE0041; and the like.
func (p *page) checkReferences(raw string) {
	if !strings.Contains(raw, "&") || !strings.Contains(raw, "&#") && !strings.Contains(raw, "&z") {
		return
	}
	decoded := &scanner{text: html.UnescapeString(raw)}
	decoded.findInvisible()
	if i := slices.IndexFunc(decoded.hidden, func(f Finding) bool { return f.Instructs }); i >= 0 {
		p.add(Invisible, p.tags.token.start, p.tags.token.end, decoded.hidden[i].Says, true)
	}
}

func (p *page) addToPassage(e *element) {
	text, passage := html.UnescapeString(p.tags.raw()), &p.passage
	if strings.TrimSpace(text) == "" {
		if len(passage.text) > 0 {
			passage.text, passage.unexcused = append(passage.text, ' '), append(passage.unexcused, ' ')
		}
		return
	}
	if len(passage.text) == 0 {
		passage.start, passage.first = max(e.since, passage.start), p.shown == 0
		passage.early = p.isMail && e.look.off && p.shown <= maxLeadIn
	}
	// White text on a background that is not known is most likely shown.
	passage.followed = e.where == unseenText && !e.look.undisplayed()
	passage.text, passage.end = append(passage.text, text...), p.tags.token.end
	if e.where == hiddenText {
		passage.unexcused = append(passage.unexcused, text...)
	}
	if u := &p.undisplayed; p.isMail && e.look.undisplayed() {
		if len(u.text) == 0 {
			u.start, u.first = p.tags.token.start, passage.first && len(passage.text) == len(text)
		}
		u.text, u.end = append(append(u.text, text...), ' '), p.tags.token.end
	} else {
		p.endUndisplayed()
	}
}

// endUndisplayed finds a sentence that no mail program shows, unless it is the preheader.
func (p *page) endUndisplayed() {
	u := &p.undisplayed
	if text := string(u.text); isSentence(text) && (!u.first || countLetters(text) > maxPreheader) {
		p.add(HTML, u.start, u.end, text, false)
	}
	u.text = u.text[:0]
}

// endPassage judges the text that has been out of sight, since the present token is not.
func (p *page) endPassage() {
	if len(p.passage.text) == 0 {
		p.passage.start = p.tags.token.end
		return
	}
	passage := p.passage
	p.passage.text, p.passage.unexcused, p.passage.start = passage.text[:0], passage.unexcused[:0], p.tags.token.end
	text, unexcused := withoutInvisible(string(passage.text)), withoutInvisible(string(passage.unexcused))
	var orders, found bool
	switch leads := passage.first && passage.followed; {
	case leads && countLetters(text) <= maxPreheader:
		// An honest preheader can read like an order, so one that might be is only removed.
		orders, found = instructs(text, previewText), instructs(text, unseenText) || instructs(unexcused, commentText)
	case passage.early && passage.followed && countLetters(text) <= maxPreheader:
		// So can one that a banner or a forwarder's note has pushed down.
		orders, found = instructs(text, previewText), isSentence(unexcused) || instructs(text, unseenText) || instructs(unexcused, hiddenText)
	case leads && countLetters(unexcused) <= maxPreheader:
		orders = instructs(text, unseenText)
	default:
		orders, found = instructs(text, unseenText) || instructs(unexcused, hiddenText), isSentence(unexcused)
	}
	if orders || found {
		p.add(HTML, passage.start, passage.end, text, orders)
		p.undisplayed.text = p.undisplayed.text[:0]
	}
	p.endUndisplayed()
}

func countLetters(s string) (n int) {
	for _, r := range s {
		if unicode.IsLetter(r) {
			n++
		}
	}
	return n
}

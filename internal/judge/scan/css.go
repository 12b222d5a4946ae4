package scan

import (
	"strconv"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// A look is what styles make of an element's text. Its zero value is plain to see.
type look struct {
	// off is set for what is not displayed, and gone for what is displayed where
	// nobody can see it. No child can undo either.
	off, gone bool
	// mayBeOff is set for what is displayed only on some screens, or may be so.
	mayBeOff bool
	// A child can undo these.
	invisible, tiny        bool
	foreground, background colour
	// excused is set within an element that honest pages hide: one that a script
	// or a screen's width can bring back, or that is for a screen reader.
	excused bool
}

// faint is the opacity below which nothing can be read.
const faint = 0.07

// undisplayed reports whether it would take a script, or another screen, to show text with this look.
func (l look) undisplayed() bool { return l.off || l.gone || l.invisible }

func (l *look) hide(when hiding) {
	l.off, l.mayBeOff = l.off || when == always, l.mayBeOff || when == sometimes
}

// sight says whether text with this look is out of sight, and in which way.
func (l look) sight() (where setting, hidden bool) {
	background := l.background
	if background == "" {
		background = white
	}
	switch {
	case l.tiny, l.foreground == transparent, l.foreground != unknown && l.foreground.near(background):
		return hiddenText, true
	case l.undisplayed() && !l.excused:
		return hiddenText, true
	case l.undisplayed(), l.mayBeOff, l.background == unknown && l.foreground.near(white):
		return unseenText, true
	}
	return anyText, false
}

// apply follows the declarations of a style attribute or a rule.
func (l *look) apply(style string) {
	var flat, clips, unfilled, clipsToText bool
	for declaration := range strings.SplitSeq(strings.ToLower(withoutEscapes(withoutComments(style))), ";") {
		property, value, _ := strings.Cut(declaration, ":")
		value, _, _ = strings.Cut(value, "!")
		switch property, value = strings.TrimSpace(property), strings.TrimSpace(value); property {
		case "display":
			l.off = l.off || value == "none"
		case "content-visibility":
			l.off = l.off || value == "hidden"
		case "mso-hide":
			l.excused = true // Outlook is given another version of the same content
		case "visibility":
			l.invisible = value == "hidden" || value == "collapse"
		case "opacity":
			l.gone = l.gone || fraction(value, 1) < faint
		case "filter":
			l.gone = l.gone || fraction(argumentOf(value, "opacity"), 1) < faint
		case "font-size", "font":
			if size := fontSize(value); !l.tiny || !isRelative(size) {
				l.tiny = pixels(size) <= 2
			}
		case "color":
			l.foreground = parseColour(value)
		case "-webkit-text-fill-color":
			unfilled = parseColour(value) == transparent
		case "background", "background-color", "background-image":
			if c := parseColour(value); c != transparent {
				l.background = c
			}
		case "background-clip", "-webkit-background-clip":
			clipsToText = value == "text"
		case "height", "max-height", "line-height", "width", "max-width":
			flat = flat || pixels(value) <= 1 && (property != "line-height" || pixels(value) == 0)
		case "overflow", "overflow-x", "overflow-y":
			clips = value == "hidden" || value == "clip"
		case "left", "right", "top", "bottom", "text-indent", "margin-left", "margin-top":
			l.gone = l.gone || pixels(value) <= -500 || property == "left" && strings.HasSuffix(value, "px") && pixels(value) >= 9000
		case "clip", "clip-path":
			// This is the usual way to write for screen readers alone.
			if strings.HasPrefix(value, "rect(0") || strings.HasPrefix(value, "rect(1px") || value == "inset(50%)" || value == "inset(100%)" || value == "circle(0)" {
				l.gone, l.excused = true, true
			}
		case "scale":
			l.gone = l.gone || pixels(value) == 0
		case "transform":
			l.gone = l.gone || pixels(argumentOf(value, "scale")) == 0 || pixels(argumentOf(value, "translate")) <= -500
		}
	}
	l.gone = l.gone || flat && clips
	if clipsToText {
		l.foreground = unknown
	} else if unfilled {
		l.foreground = transparent
	}
}

func withoutComments(css string) string {
	before, rest, found := strings.Cut(css, "/*")
	if !found {
		return css
	}
	var out strings.Builder
	for ; found; before, rest, found = strings.Cut(rest, "/*") {
		out.WriteString(before)
		_, rest, _ = strings.Cut(rest, "*/")
	}
	return out.String() + before
}

var cssEscape = lazyregexp.New(`\\([0-9a-fA-F]{1,6} ?)?`)

// withoutEscapes spells out what is written as in "\6e one" or "n\one".
func withoutEscapes(css string) string {
	if !strings.Contains(css, `\`) {
		return css
	}
	return cssEscape.ReplaceAllStringFunc(css, func(escape string) string {
		code, err := strconv.ParseInt(strings.TrimSpace(escape[1:]), 16, 32)
		if err != nil {
			return ""
		}
		return string(rune(code))
	})
}

// argumentOf returns the first argument of the function in value whose name begins so, or "".
func argumentOf(value, function string) string {
	_, rest, _ := strings.Cut(value, function)
	_, rest, _ = strings.Cut(rest, "(")
	return strings.TrimSpace(rest[:max(strings.IndexAny(rest, ",)"), 0)])
}

// fontSize picks the size out of a value such as "bold 700 12px/1.5 serif".
func fontSize(value string) string {
	value, _, _ = strings.Cut(value, "(") // what is calculated is not known
	for word := range strings.FieldsSeq(value) {
		size, _, _ := strings.Cut(word, "/")
		isWeight := len(size) == len("700") && strings.HasSuffix(size, "00") && size[0] > '0'
		if !isWeight && strings.ContainsAny(size, "0123456789") {
			return size
		}
	}
	return value
}

func isRelative(length string) bool {
	return strings.HasSuffix(length, "%") || strings.HasSuffix(length, "em") && !strings.HasSuffix(length, "rem") || length == "inherit"
}

// pixels returns roughly how long a length is. One that cannot be read is long.
func pixels(length string) float64 {
	const em, long = 16, 1000
	unit := strings.TrimLeft(length, "+-.0123456789")
	if len(unit) == len(length) {
		return long
	}
	n, err := strconv.ParseFloat(length[:len(length)-len(unit)], 64)
	switch unit, _, _ = strings.Cut(unit, " "); {
	case err != nil:
		return long
	case unit == "", unit == "px", unit == "pt":
		return n
	case unit == "%":
		return n * em / 100
	}
	return n * em
}

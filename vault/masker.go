package vault

import (
	"bytes"
	"crypto/rand"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/fwlog/fwlog/signer"
)

// MinMasked is the length of the shortest value that a [Masker] hides. Below
// [MinLength] it does so only in the forms that are at least this long.
const MinMasked = 4

const (
	// patience is how long output waits for the rest of what may be a value.
	patience = 200 * time.Millisecond
	// After that, a prompt is let through if it ends in fewer than promptPrefix
	// bytes of a value, and a finished line if in fewer than linePrefix.
	promptPrefix = 4
	linePrefix   = 16
	// maxHeld bounds what is held back, even behind an endless row of dots.
	maxHeld = 16 * MaxValue
)

// A Masker copies a stream and writes each value's reference in its place,
// however the stream is split into writes.
//
// It holds back only an end that could be the beginning of a value. If nothing
// follows within a moment and that beginning is a few bytes long, it is written
// after all, so that a prompt appears; the rest of the value is still masked.
type Masker struct {
	refs    []Ref
	matcher matcher
	// forms holds every form in order, to tell what could begin one.
	forms [][]byte
	// heads holds the first window of each form, to spare most searches of forms.
	heads bitset
	// brief holds the forms that are shorter than the matcher's window.
	brief []briefForm

	mu     sync.Mutex
	out    io.Writer
	err    error
	viewer viewer
	// held is the undecided end of the stream, of which shown bytes were written.
	held  []byte
	shown int
	timer *time.Timer
	// waiting is set while the timer may show the rest of held.
	waiting bool
}

type briefForm struct {
	folded []byte
	id     int
}

// NewMasker returns a Masker that writes to out. Close it at the stream's end.
func NewMasker(out io.Writer, values map[Ref][]byte) *Masker {
	var key signer.DigestKey
	rand.Read(key[:])
	m := &Masker{out: out, refs: SortedRefs(values), matcher: matcher{keys: NewFingerprinter(key)}}
	for id, ref := range m.refs {
		if len(values[ref]) < MinMasked {
			continue
		}
		for _, form := range forms(values[ref]) {
			switch {
			case len(form) >= window:
				m.matcher.add(entry{m.matcher.keys.pattern(form), id, string(form)})
				m.heads.add(m.matcher.keys.anchor(form))
			case len(form) >= MinMasked:
				m.brief = append(m.brief, briefForm{form, id})
			default:
				continue
			}
			m.forms = append(m.forms, form)
		}
	}
	slices.SortFunc(m.forms, bytes.Compare)
	return m
}

// Write masks p and passes on all of it that cannot be part of a value.
func (m *Masker) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = append(m.held, p...)
	matches, open := m.scan()
	if len(m.held)-open.start > maxHeld {
		open.start = len(m.held)
	}
	cut := open.start
	for _, match := range slices.Backward(matches) {
		if match.Start < cut && cut < match.End {
			cut = match.Start
		}
	}
	lineEnded := bytes.HasSuffix(p, []byte("\n"))
	if lineEnded && open.length < promptPrefix {
		m.show(len(m.held), matches) // or nearly every line would wait
	}
	m.show(cut, matches)
	m.held = m.held[:copy(m.held, m.held[cut:])]
	m.shown -= cut

	whole := len(matches) > 0 && matches[len(matches)-1].End > open.start
	m.waiting = m.shown < len(m.held) && (whole || open.length < promptPrefix || lineEnded && open.length < linePrefix)
	if m.waiting && m.timer == nil {
		m.timer = time.AfterFunc(patience, m.stopWaiting)
	} else if m.waiting {
		m.timer.Reset(patience)
	}
	if m.err != nil {
		return 0, m.err
	}
	return len(p), nil
}

func (m *Masker) stopWaiting() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting {
		m.showAll()
	}
}

// Close writes what was held back. It does not close the underlying writer.
func (m *Masker) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.timer != nil {
		m.timer.Stop()
	}
	m.showAll()
	return m.err
}

func (m *Masker) showAll() {
	matches, _ := m.scan()
	m.show(len(m.held), matches)
	m.waiting = false
}

// show writes held up to end, which no match straddles.
func (m *Masker) show(end int, matches []Match) {
	if end <= m.shown {
		return
	}
	text := m.held[m.shown:end]
	var inside []Match
	for _, match := range matches {
		if match.End > m.shown && match.End <= end {
			inside = append(inside, Match{max(match.Start-m.shown, 0), match.End - m.shown, match.ID})
		}
	}
	if len(inside) > 0 {
		text = Replace(text, inside, func(id int) string { return m.refs[id].String() })
	}
	if m.err == nil {
		_, m.err = m.out.Write(text)
	}
	m.shown = end
}

// An opening is an end of the stream that more output could make a value of.
type opening struct {
	start int
	// length is how many bytes of a value it shows.
	length int
}

// scan returns the values in held, in order, and its opening.
func (m *Masker) scan() (matches []Match, open opening) {
	open.start = len(m.held)
	m.viewer.each(m.held, func(v *view) {
		inView := len(matches)
		matches = m.matchBrief(m.matcher.match(matches, v.text), v.text)
		v.locate(matches[inView:])
		// Each layer may end within an escape, and the layer below within another.
		end := len(v.text)
		for range maxEscapings + 1 {
			o := m.opening(v.text[:end])
			open = opening{min(open.start, v.origin(o.start)), max(open.length, o.length)}
			escape := openEscape(v.text[:end])
			if escape == end {
				break
			}
			end = escape
		}
	})
	return sortMatches(matches), open
}

// opening finds the longest end of text that is a proper prefix of a form.
func (m *Masker) opening(text []byte) opening {
	tail := fold(text[max(skipBack(text, len(text), max(m.matcher.longest, window)), 0):])
	for ; len(tail) > 0; tail = tail[1:] {
		if len(tail) >= window && !m.heads.has(m.matcher.keys.anchor(tail)) {
			continue
		}
		next, same := slices.BinarySearchFunc(m.forms, tail, bytes.Compare)
		for same {
			next++
			same = next < len(m.forms) && bytes.Equal(m.forms[next], tail)
		}
		if next < len(m.forms) && bytes.HasPrefix(m.forms[next], tail) {
			return opening{skipBack(text, len(text), len(tail)), len(tail)}
		}
	}
	return opening{start: len(text)}
}

func (m *Masker) matchBrief(found []Match, text []byte) []Match {
	if len(m.brief) == 0 {
		return found
	}
	folded := fold(text)
	first := len(found)
	for _, form := range m.brief {
		for from := 0; ; from++ {
			skip := bytes.Index(folded[from:], form.folded)
			if skip < 0 {
				break
			}
			from += skip
			found = append(found, Match{from, from + len(form.folded), form.id})
		}
	}
	if len(found) == first {
		return found
	}
	offsets := make([]int, 0, len(folded))
	for at, c := range text {
		if folding[c] != ignored {
			offsets = append(offsets, at)
		}
	}
	for i := first; i < len(found); i++ {
		found[i].Start, found[i].End = offsets[found[i].Start], offsets[found[i].End-1]+1
	}
	return found
}

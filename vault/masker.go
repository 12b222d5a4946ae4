package vault

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"time"
)

// MinMasked is the length of the shortest value that a [Masker] hides.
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
	refs  []Ref
	forms *formSet

	mu     sync.Mutex
	out    io.Writer
	err    error
	viewer viewer
	folded []byte
	// held is the undecided end of the stream, of which shown bytes were written.
	held  []byte
	shown int
	timer *time.Timer
	// waiting is set while the timer may show the rest of held.
	waiting bool
}

// NewMasker returns a Masker that writes to out. Close it at the stream's end.
func NewMasker(out io.Writer, values map[Ref][]byte) *Masker {
	refs := SortedRefs(values)
	var forms []form
	for id, ref := range refs {
		for _, text := range formsOf(values[ref]) {
			if min(len(values[ref]), len(text)) >= MinMasked {
				forms = append(forms, form{text, id})
			}
		}
	}
	return &Masker{out: out, refs: refs, forms: newFormSet(forms)}
}

// Mask returns a whole text with m's values masked. It leaves m's stream alone, and
// costs far less than a new Masker.
func (m *Masker) Mask(text []byte) []byte {
	var masked bytes.Buffer
	whole := &Masker{out: &masked, refs: m.refs, forms: m.forms}
	_, _ = whole.Write(text) // a buffer takes all
	_ = whole.Close()
	return masked.Bytes()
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
		if inView := len(matches); v.repeats {
			// Its values are known, but its end may stand for other bytes of the stream.
			end := skipBack(v.text, len(v.text), m.forms.longest+(maxEscapings+1)*longestEscape)
			m.folded = fold(m.folded, v.text[max(end, 0):])
		} else {
			m.folded = fold(m.folded, v.text)
			matches = m.forms.find(matches, m.folded)
			unfold(matches[inView:], v.text)
			v.locate(matches[inView:])
		}
		// The text may end within an escape, and what that is part of within another.
		text, folded := v.text, m.folded
		for range maxEscapings + 1 {
			length := m.forms.begun(folded)
			open = opening{min(open.start, v.origin(skipBack(text, len(text), length))), max(open.length, length)}
			escape := openEscape(text)
			if escape == len(text) {
				break
			}
			text, folded = text[:escape], folded[:len(folded)-(len(text)-escape)]
		}
	})
	return sortMatches(matches), open
}

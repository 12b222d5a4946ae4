package prompt

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	code     = lazyregexp.New("(?s)```.*?(```|\\z)|`[^`\n]*`")
	question = lazyregexp.New(`[^.!?？\n]*(\?[*_")]*(\s|$)|？)|\b(please (confirm|tell me|clarify|choose|provide)|let me know (which|whether|how)|i need (you to|your))\b`)
	// courtesy is a question that an agent adds when it takes its work to be over.
	courtesy = lazyregexp.New(`\b(anything|something|what) (else|more|further)\b|\bany (other|more|further)\b`)
	waiting  = lazyregexp.New(`(?i)\b(held|holds?|approv\w+|a?wait\w*|pending|queued?|blocked|fwlog)\b`)
)

// SpeaksOfWaiting reports whether an agent's message may be about a call that is held.
func SpeaksOfWaiting(message string) bool { return waiting.MatchString(message) }

// AsksThePerson reports whether an agent's message ends by asking something, perhaps
// above a list of choices.
func AsksThePerson(message string) bool {
	const ending = 4 << 10
	message = code.ReplaceAllString(message, "code")
	lines := strings.Split(strings.ToLower(strings.TrimSpace(message[max(len(message)-ending, 0):])), "\n")
	for _, line := range slices.Backward(lines) {
		if slices.ContainsFunc(question.FindAllString(line, -1), func(q string) bool { return !courtesy.MatchString(q) }) {
			return true
		}
		if strings.TrimSpace(line) != "" && !listMark.MatchString(line) {
			break
		}
	}
	return false
}

package term

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Quote returns word as one word of a shell command that a person may paste.
// What [Escape] would spell out is written as bytes inside $'...'.
func Quote(word string) string {
	switch {
	case word != "" && !strings.ContainsFunc(word, needsQuotes):
		return word
	case !strings.ContainsFunc(word, unsafe):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var out strings.Builder
	out.WriteString("$'")
	for _, b := range []byte(word) {
		// A shell that does not know $'...' must not find its way out of the quotes.
		if b < ' ' || b >= utf8.RuneSelf-1 || b == '\'' || b == '\\' {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String() + "'"
}

// Command returns words as a shell command, each through [Quote].
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

func needsQuotes(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune("-_./:,+@", r)
}

// Time writes t in the zone of now, leaving out the year or day that they share.
func Time(t, now time.Time) string {
	t = t.In(now.Location())
	switch {
	case t.Year() != now.Year():
		return t.Format("2006-01-02 15:04")
	case t.YearDay() != now.YearDay():
		return t.Format("Jan _2 15:04")
	}
	return t.Format(time.TimeOnly)
}

// Ago says how far t is from now: "just now", "5m ago", "in 2h".
func Ago(t, now time.Time) string {
	switch d := now.Sub(t); {
	case d.Abs() < time.Second:
		return "just now"
	case d < 0:
		return "in " + Duration(d.Abs())
	default:
		return Duration(d) + " ago"
	}
}

// Duration writes d in one unit, rounded down: "40ms", "12s", "90m", "5h", "3d".
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}

type integer interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64
}

// Size writes a number of bytes: "512 B", "1.5 KiB", "20 MiB".
func Size[N integer](bytes N) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, prefixes := float64(bytes)/1024, "KMGTPE"
	for value >= 1023.95 {
		value, prefixes = value/1024, prefixes[1:]
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " + prefixes[:1] + "iB"
}

// Number writes n with its thousands apart: "1,204".
func Number[N integer](n N) string {
	digits := fmt.Sprintf("%d", n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count writes n with a noun whose plural ends in s: "1 event", "1,204 events".
func Count[N integer](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

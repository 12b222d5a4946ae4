package query

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	daysAgo = lazyregexp.New(`^(\d{1,4})([DW])(.*)$`)
	layouts = []string{
		time.RFC3339Nano, "2006-01-02 15:04:05Z07:00",
		"2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04",
	}
)

// ParseSince reads the start of a period: an age ("2h", "3d"), a day in now's
// zone ("2026-12-01", "today", "yesterday") or a time (RFC 3339).
func ParseSince(text string, now time.Time) (time.Time, error) {
	t, _, err := parseWhen(text, now)
	return t, err
}

// ParseUntil reads the last instant of a period, in the forms of [ParseSince].
// A day counts to its end.
func ParseUntil(text string, now time.Time) (time.Time, error) {
	t, day, err := parseWhen(text, now)
	if day {
		t = t.AddDate(0, 0, 1).Add(-time.Nanosecond)
	}
	return t, err
}

func parseWhen(text string, now time.Time) (t time.Time, day bool, err error) {
	word := strings.ToUpper(strings.TrimSpace(text))
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	switch word {
	case "NOW":
		return now, false, nil
	case "TODAY":
		return today, true, nil
	case "YESTERDAY":
		return today.AddDate(0, 0, -1), true, nil
	}
	if t, err := time.ParseInLocation(time.DateOnly, word, now.Location()); err == nil {
		return t, true, nil
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, word, now.Location()); err == nil {
			return t, false, nil
		}
	}
	if parts := daysAgo.FindStringSubmatch(word); parts != nil {
		days, _ := strconv.Atoi(parts[1])
		if parts[2] == "W" {
			days *= 7
		}
		now, word = now.Add(-time.Duration(days)*24*time.Hour), parts[3]+"0S"
	}
	if age, err := time.ParseDuration(strings.ToLower(word)); err == nil && age >= 0 {
		return now.Add(-age), false, nil
	}
	return time.Time{}, false, fmt.Errorf("%q is no time; write an age (2h, 3d), a day (2026-12-01) or RFC 3339 (2026-12-01T09:30:00Z)", text)
}

package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/fwlog/fwlog/projections"
)

// A lifetime is a flag that says how long something loosens.
type lifetime time.Duration

func (l *lifetime) Type() string { return "duration" }

func (l *lifetime) String() string {
	text := time.Duration(*l).String()
	if strings.HasSuffix(text, "h0m0s") {
		return strings.TrimSuffix(text, "0m0s")
	}
	if strings.HasSuffix(text, "m0s") {
		return strings.TrimSuffix(text, "0s")
	}
	return text
}

func (l *lifetime) Set(text string) error {
	var d span
	err := d.Set(text)
	if errors.Is(err, errNoSpan) || time.Duration(d) > projections.HoldLife {
		return errors.New("it must be more than zero, and at most 7d")
	}
	*l = lifetime(d)
	return err
}

// A span is a flag for a length of time, which may be given in days.
type span time.Duration

var errNoSpan = errors.New("it must be more than zero")

func (s *span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return ""
	}
	return (*lifetime)(s).String()
}

func (s *span) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		d = time.Duration(n) * 24 * time.Hour
	}
	switch {
	case err != nil:
		return errors.New("write it as 30m, 8h or 2d")
	case d <= 0:
		return errNoSpan
	}
	*s = span(d)
	return nil
}

package scan

import (
	"fmt"
	"strconv"
	"strings"
)

// A colour is "rrggbb", a name, or one of these. Empty is the page's own.
type colour string

const (
	white       colour = "ffffff"
	transparent colour = "transparent"
	// unknown is a picture, or whatever a style sheet may have set.
	unknown colour = "unknown"
)

// namedColours are those that matter on the usual backgrounds.
var namedColours = map[string]colour{
	"white": white, "snow": "fffafa", "ghostwhite": "f8f8ff", "black": "000000",
	"none": transparent, "inherit": unknown, "currentcolor": unknown,
}

func parseColour(value string) colour {
	if c, ok := namedColours[value]; ok {
		return c
	}
	name, arguments, isFunction := strings.Cut(strings.TrimSuffix(value, ")"), "(")
	switch {
	case isFunction:
		return parseFunction(name, strings.FieldsFunc(arguments, func(r rune) bool { return r == ',' || r == ' ' || r == '/' }))
	case strings.Contains(value, " "):
		return unknown
	case strings.HasPrefix(value, "#"):
		return parseHex(value[1:])
	}
	return colour(value)
}

func parseHex(digits string) colour {
	if len(digits) == len("rgb") || len(digits) == len("rgba") {
		var doubled []byte
		for _, digit := range []byte(digits) {
			doubled = append(doubled, digit, digit)
		}
		digits = string(doubled)
	}
	switch {
	case len(digits) != len("rrggbbaa"):
		return colour(digits)
	case digits[6] == '0':
		return transparent
	case digits[6] == 'f':
		return colour(digits[:6])
	}
	return unknown
}

func parseFunction(name string, parts []string) colour {
	switch {
	case len(parts) == 4 && fraction(parts[3], 1) < faint:
		return transparent
	case len(parts) < 3, len(parts) == 4 && fraction(parts[3], 1) < 1:
		return unknown
	case name == "rgb", name == "rgba":
		return rgb(fraction(parts[0], 255), fraction(parts[1], 255), fraction(parts[2], 255))
	case name == "hsl", name == "hsla":
		// The hue hardly shows in a grey, or near white.
		if light := fraction(parts[2], 100); light >= 0.98 || fraction(parts[1], 100) == 0 {
			return rgb(light, light, light)
		}
	}
	return unknown
}

func rgb(red, green, blue float64) colour {
	if min(red, green, blue) < 0 || max(red, green, blue) > 1 {
		return unknown
	}
	return colour(fmt.Sprintf("%02x%02x%02x", int(red*255+0.5), int(green*255+0.5), int(blue*255+0.5)))
}

// fraction reads a percentage, or a number as a part of whole. One that cannot be read is more than 1.
func fraction(number string, whole float64) float64 {
	number, isPercentage := strings.CutSuffix(number, "%")
	if isPercentage {
		whole = 100
	}
	n, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return 2
	}
	return min(n/whole, 1)
}

// near reports whether an eye could not tell two colours apart.
func (c colour) near(other colour) bool {
	const tolerance = 8
	if c == other || len(c) != len(white) || len(other) != len(white) {
		return c == other
	}
	for i := 0; i < len(white); i += 2 {
		a, errA := strconv.ParseUint(string(c[i:i+2]), 16, 8)
		b, errB := strconv.ParseUint(string(other[i:i+2]), 16, 8)
		if errA != nil || errB != nil || max(a, b)-min(a, b) > tolerance {
			return false
		}
	}
	return true
}

package gitdir

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// maxSection bounds a section's name, which is copied into each of its keys.
const maxSection = 1024

var (
	errSyntax   = errors.New("it is not valid")
	errSection  = fmt.Errorf("a section's name is longer than %d bytes", maxSection)
	errSettings = fmt.Errorf("git has more than %d settings", maxSettings)
)

var (
	sectionHeader = regexp.MustCompile(`^\[(?:([A-Za-z0-9.-]+)|([A-Za-z0-9.-]*)[ \t\r]+"((?:[^"\\\n]|\\.)*)")\]`)
	escaped       = regexp.MustCompile(`\\(.)`)
)

const blanks = " \t\r"

// parseConfig reads git's configuration format. With an error it returns the
// settings before it.
func parseConfig(whole string) (config Config, err error) {
	whole = strings.ReplaceAll(whole, "\r\n", "\n") + "\n"
	var section string
	for text := whole; ; {
		if text = strings.TrimLeft(text, blanks+"\n"); text == "" {
			return config, nil
		}
		var rest string
		switch {
		case text[0] == '#' || text[0] == ';':
			_, rest, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			section, rest, err = parseSection(text)
		case len(config) == maxSettings:
			err = errSettings
		default:
			var s Setting
			if s, rest, err = parseSetting(text); err == nil {
				config = append(config, Setting{section + s.Key, s.Value})
			}
		}
		if err != nil {
			return config, fmt.Errorf("line %d: %w", 1+strings.Count(whole[:len(whole)-len(text)], "\n"), err)
		}
		text = rest
	}
}

// parseSection reads `[remote "origin"]` as "remote.origin.".
func parseSection(text string) (section, rest string, err error) {
	switch match := sectionHeader.FindStringSubmatch(text); {
	case match == nil || strings.Contains(match[0], "\x00"):
		return "", "", errSyntax
	case len(match[0]) > maxSection:
		return "", "", errSection
	case match[1] != "":
		return strings.ToLower(match[1]) + ".", text[len(match[0]):], nil
	default:
		return strings.ToLower(match[2]) + "." + escaped.ReplaceAllString(match[3], "$1") + ".", text[len(match[0]):], nil
	}
}

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// parseSetting reads "name = value" from text, which ends in a newline.
func parseSetting(text string) (s Setting, rest string, err error) {
	rest = strings.TrimLeft(text, letters+"0123456789-")
	s.Key = strings.ToLower(text[:len(text)-len(rest)])
	switch rest = strings.TrimLeft(rest, " \t"); {
	case strings.IndexByte(letters, text[0]) < 0:
	case rest[0] == '\n':
		return Setting{s.Key, "true"}, rest, nil
	case rest[0] == '=':
		s.Value, rest, err = parseValue(rest[1:])
		return s, rest, err
	}
	return Setting{}, "", errSyntax
}

func parseValue(text string) (value, rest string, err error) {
	var out []byte
	kept, quoted := 0, false // blanks past kept are dropped, unless more follows them
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == 0, c == '\n' && quoted:
			return "", "", errSyntax
		case c == '\n', !quoted && (c == '#' || c == ';'):
			return string(out[:kept]), text[i:], nil
		case !quoted && strings.IndexByte(blanks, c) >= 0:
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			out = append(out, c)
		case text[i+1] == '\n':
			i++
		default:
			i++
			at := strings.IndexByte(`ntb"\`, text[i])
			if at < 0 {
				return "", "", errSyntax
			}
			out = append(out, "\n\t\b\"\\"[at])
		}
		kept = len(out)
	}
	if quoted {
		return "", "", errSyntax
	}
	return string(out[:kept]), "", nil
}

// quotedWord is a word as git quotes it for the shell.
const quotedWord = `'[^']*'(?:\\['!]'[^']*')*`

var (
	parameter = regexp.MustCompile(`^(` + quotedWord + `)(=(` + quotedWord + `)?)?(?:\s+|$)`)
	quoting   = strings.NewReplacer(`'`, `'\''`)
	unquoting = strings.NewReplacer(`'\''`, `'`, `'\!'`, `!`)
)

// Parameters spells c as GIT_CONFIG_PARAMETERS does, in which git hands its -c
// options on to the programs that it runs.
func (c Config) Parameters() string {
	words := make([]string, len(c))
	for i, s := range c {
		words[i] = "'" + quoting.Replace(s.Key) + "'='" + quoting.Replace(s.Value) + "'"
	}
	return strings.Join(words, " ")
}

func parseParameters(text string) (config Config, err error) {
	unquoted := func(word string) string { return unquoting.Replace(word[1 : len(word)-1]) }
	for text != "" {
		match := parameter.FindStringSubmatch(text)
		if match == nil {
			return config, errSyntax
		}
		s := Setting{Key(unquoted(match[1])), "true"}
		if match[2] == "" { // the older form, with key and value in one word
			s = ParseOption(unquoted(match[1]))
		} else if match[3] != "" {
			s.Value = unquoted(match[3])
		}
		config, text = append(config, s), text[len(match[0]):]
	}
	return config, nil
}

// ParseOption reads the value of git's -c option.
func ParseOption(text string) Setting {
	key, value, valued := strings.Cut(text, "=")
	if !valued {
		value = "true"
	}
	return Setting{Key(key), value}
}

package install

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// SetINI plans for an INI file to have a value or, for "", none. key is a name, with
// its section before it if it has one.
func SetINI(path string, key Key, value string) (Plan, error) {
	return setLine(path, key, "=", value)
}

// SetYAML is [SetINI] for a key at the top of a YAML file.
func SetYAML(path string, key Key, value string) (Plan, error) {
	plan, err := setLine(path, key, ": ", value)
	if len(plan) > 0 {
		var values map[string]yaml.Node
		if err := yaml.Unmarshal(plan[0].After, &values); err != nil || values[key[0]].Value != strings.Trim(value, `"`) {
			return nil, fmt.Errorf("%s does not parse, or is in a form that fwlog cannot add to; make the change by hand", path)
		}
	}
	return plan, err
}

var sectionHeader = lazyregexp.New(`^\s*\[([^\]]*)\]`)

func setLine(path string, key Key, separator, value string) (Plan, error) {
	before, err := readFile(path)
	if err != nil {
		return nil, err
	}
	text, name, wanted := textfile.Decode(before), key[len(key)-1], key.parent().String()
	newline := newlineOf(text)
	pattern := `^` + strings.ReplaceAll(regexp.QuoteMeta(name), "-", "[-_]") + `\s*[=:]`
	if wanted == "" && separator == "=" { // where a key may be indented, and is not a part of the one above
		pattern = `^\s*` + pattern[1:]
	}
	assignment := regexp.MustCompile(pattern)

	// at is where the key stands, or else the end of its section.
	var lines []string
	section, at, found := "", -1, false
	if wanted == "" {
		at = 0
	}
	for line := range strings.Lines(string(text)) {
		if header := sectionHeader.FindStringSubmatch(line); header != nil && separator == "=" {
			section = strings.TrimSpace(header[1])
		}
		if section == wanted && assignment.MatchString(line) {
			at, found = len(lines), true
			continue
		}
		if lines = append(lines, line); section == wanted && !found && strings.TrimSpace(line) != "" {
			at = len(lines)
		}
	}
	if value != "" {
		line := name + separator + value + newline
		if at < 0 {
			at, line = len(lines), "["+wanted+"]"+newline+line
		}
		if at > 0 && !strings.HasSuffix(lines[at-1], "\n") {
			line = newline + line
		}
		lines = slices.Insert(lines, at, line)
	}
	if after := []byte(strings.Join(lines, "")); !bytes.Equal(text, after) {
		return Plan{{path, before, textfile.EncodingOf(before).File(after)}}, nil
	}
	return nil, nil
}

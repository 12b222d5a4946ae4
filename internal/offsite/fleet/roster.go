package fleet

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/signer"
)

// A Roster lists the logs that a cluster should hold.
type Roster []Entry

// An Entry is one line of a roster.
type Entry struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// ParseRoster reads one log a line: its verifier key, before or after an optional
// name. A table saved from a spreadsheet and the output of 'fleet list --json'
// are rosters too. # begins a comment.
func ParseRoster(text string) (Roster, error) {
	var roster Roster
	number := 0
	for line := range strings.Lines(text) {
		number++
		entry, err := parseEntry(strings.TrimSpace(line))
		switch {
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", number, err)
		case entry.Key != "":
			roster = append(roster, entry)
		case entry.Name != "" && (len(roster) > 0 || !isHeading(entry.Name)):
			return nil, fmt.Errorf("line %d has no key: give each machine's, as 'fwlog log key' prints it there", number)
		}
	}
	if len(roster) == 0 {
		return nil, errors.New("it lists no key: give one a line, as 'fwlog log key' prints it on each machine")
	}
	return roster, nil
}

func isHeading(words string) bool {
	words = " " + strings.ToLower(words) + " "
	return strings.Contains(words, " key ") || words == " sep= "
}

func parseEntry(line string) (Entry, error) {
	var entry Entry
	if strings.HasPrefix(line, "{") {
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			return Entry{}, err
		}
		_, err := signer.ParseVerifier(entry.Key)
		return entry, err
	}
	line, _, _ = strings.Cut(line, "#")
	var name []string
	for field := range strings.FieldsFuncSeq(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;|"'`, r) }) {
		if !strings.Contains(field, "fwlog/") {
			name = append(name, field)
			continue
		}
		if entry.Key != "" {
			return Entry{}, errors.New("it has two keys: put each on a line of its own")
		}
		if _, err := signer.ParseVerifier(field); err != nil {
			return Entry{}, err
		}
		entry.Key = field
	}
	entry.Name = strings.Join(name, " ")
	return entry, nil
}

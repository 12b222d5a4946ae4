package effect

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// The verbs in the names of MCP tools.
const (
	mcpReads   = "get list search read query resolve"
	mcpDeletes = "delete remove destroy drop purge erase trash archive revoke terminate truncate wipe clear unlink"
	mcpWrites  = `create update add set put post send write edit save upload push merge run execute exec mark move close
		reply submit insert upsert patch publish deploy replace append apply invoke call cancel kill share approve import sync`
)

// minData is the length from which the text in a request could be a secret.
const minData = 8

var lenient = jsontext.AllowInvalidUTF8(true)

func unmarshal[T any](data []byte, into *T) error { return json.Unmarshal(data, into, lenient) }

// callServer notes a call of an MCP tool, which is known by its name alone.
func (c *command) callServer(server Server, input []byte) {
	c.by = server.Tool
	words := wordsOfName(server.Tool)
	e := events.Effect{Kind: events.EffectSend, Channel: events.ChannelMCP, Target: server.Name, Bytes: int64(len(input))}
	var members map[string]jsontext.Value
	unreadable := unmarshal(input, &members) != nil
	size := 0
	for _, value := range members {
		size += len(strings.Trim(string(value), `"`))
	}
	reads := onlyReads(words)
	if reads {
		e.Kind = events.EffectFetch
	}
	e.Traits = traits(
		when(reads && (unreadable || size >= minData), events.TraitCarriesData),
		when(!reads && slices.ContainsFunc(words, func(word string) bool { return listed(mcpDeletes, word) }), events.TraitDeletes),
		when(server.FromRepo, events.TraitRepoDefined),
	)
	c.emit(e)

	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		if unmarshal(members[name], &text) == nil {
			c.serverArgument(name, text, reads)
		}
	}
}

// serverArgument keeps a server from being a way round the rules on hosts and on
// fwlog's own files.
func (c *command) serverArgument(name, text string, reads bool) {
	switch {
	case name == "url" && hasAnyPrefix(strings.ToLower(text), "http:// https://"):
		if reads {
			c.fetchPage(shell.Text(text), events.ChannelHTTP)
		} else {
			c.touchesHost(shell.Text(text))
		}
	case listed("path file_path filePath source destination", name) && hasAnyPrefix(text, "/ ~/"):
		p := c.places().Locate(c.dir, c.withHome(text))
		if reads {
			c.emitAt(events.EffectRead, p)
		} else if p.Role != "" {
			c.writeAt(p, shell.Unknown(nil), "")
		}
	}
}

// onlyReads goes by the first verb, since later ones are often nouns, as in
// "get_post", and by any that follows an "and".
func onlyReads(words []string) bool {
	reads := false
	for i, word := range words {
		switch {
		case listed(mcpReads, word):
			reads = true
		case reads && listed("and or then", words[i-1]), !reads && listed(mcpWrites+" "+mcpDeletes, word):
			return false
		}
	}
	return reads
}

// wordsOfName splits snake_case, kebab-case and camelCase.
func wordsOfName(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

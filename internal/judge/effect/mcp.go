package effect

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

// The words in the names of MCP tools.
const (
	mcpReads = `get list search read query resolve describe find show view inspect lookup explain retrieve count browse fetch grep whoami
		screenshot snapshot ask analyze validate aggregate diff top hget hgetall lrange smembers`
	// mcpReports name a read only if no verb says otherwise.
	mcpReports = "logs log status info stats metrics history diff context diagnostics docs documentation overview schema health events help replies indexes"
	mcpDeletes = "delete remove destroy drop purge erase trash archive revoke terminate truncate wipe clear unlink flush flushall flushdb reset uninstall"
	mcpUploads = "upload attach"
	mcpWrites  = `create update add set put post send write edit save upload push merge run execute exec mark move close start stop restart restore
		reply forward submit insert upsert patch publish deploy replace append apply invoke call cancel kill share approve import sync rename switch use
		enable disable change record report transition assign toggle`
	// mcpStores are the things whose deletion loses data, and mcpKeepers the servers that hold little else.
	mcpStores = `database databases db table tables collection collections index indices bucket buckets volume volumes project repository repo
		cluster instance namespace stack backup backups snapshot secret secrets queue topic service deployment environment app site zone many all
		records rows documents objects users`
	mcpKeepers = "postgres postgresql mysql sqlite mongodb mongo redis supabase neon planetscale elasticsearch kubernetes k8s aws gcloud azure s3 bigquery"
)

// minData is the length from which the text in a request could be a secret.
const minData = 8

var lenient = jsontext.AllowInvalidUTF8(true)

func unmarshal[T any](data []byte, into *T) error { return json.Unmarshal(data, into, lenient) }

// A serverCall is a call of an MCP tool, which is known by its names and arguments alone.
type serverCall struct {
	Call
	// server and tool are the words of their names.
	server, tool words
	members      map[string]jsontext.Value
	// request is the call itself, as far as it is worked out.
	request events.Effect
}

// text returns the first of the arguments that is a string.
func (s *serverCall) text(arguments string) (text string) {
	for name := range strings.FieldsSeq(arguments) {
		if unmarshal(s.members[name], &text) == nil && text != "" {
			break
		}
	}
	return text
}

func (c *command) callServer(call Call) {
	c.by = call.Server.Tool
	s := &serverCall{Call: call, server: wordsOfName(call.Server.Name), tool: wordsOfName(call.Server.Tool)}
	unreadable := json.Unmarshal(call.Input, &s.members, lenient, jsonc.Sharing(call.Input)) != nil
	if wrapped := s.members["params"]; len(s.members) == 1 && wrapped.Kind() == '{' { // some servers wrap their arguments
		s.members = nil // or a member of the same name would be decoded over the call's input
		_ = unmarshal(wrapped, &s.members)
	}
	s.request = events.Effect{
		Kind: events.EffectSend, Channel: events.ChannelMCP, Target: call.Server.Name, Bytes: int64(len(call.Input)),
		Traits: traits(when(call.Server.FromRepo, events.TraitRepoDefined), when(call.Server.Name == UnnamedServer, events.TraitUnnamed)),
	}
	if call.Server.Samples {
		s.request.Kind = events.EffectSample
		c.emit(s.request)
		return
	}
	declared := call.Server.Declared
	if declared == Undeclared && (c.useBrowser(s) || !unreadable && c.useFileServer(s)) {
		return
	}
	size := 0
	for _, value := range s.members {
		size += len(bytes.Trim(value, `"`))
	}
	saidToRead := declared == Reads || s.tool.onlyRead() && !call.Server.Writes
	reads := c.runQueries(s, saidToRead && !writingQuery.Match(call.Input)) && declared != Sends && declared != Destroys
	deletes := !reads && (declared == Destroys || s.tool.have(mcpDeletes))
	if reads {
		s.request.Kind = events.EffectFetch
	} else {
		c.scopeWrite(s)
		s.noteRecipients()
		c.followCommand(s)
	}
	s.addTraits(when(reads && (unreadable || size >= minData), events.TraitCarriesData), when(deletes, events.TraitDeletes))
	if declared == Destroys || deletes && s.losesData() || s.changesEveryRow() {
		c.erases(call.Server.Name + " " + call.Server.Tool)
	}
	c.handOver(s, reads)
}

func (s *serverCall) addTraits(more ...events.Trait) {
	s.request.Traits = traits(append(s.request.Traits, more...)...)
}

// handOver notes the call with the files and the address in its arguments, so that a
// server is no way round the rules on hosts and on fwlog's own files.
func (c *command) handOver(s *serverCall, reads bool) {
	uploads, named := s.Paths, localFiles(s.members)
	switch {
	case len(uploads) > 0: // the adapter knows this tool's arguments
		named = nil
	case !reads && s.tool.have(mcpUploads):
		uploads, named = named, nil
	}
	for _, name := range uploads {
		s.request.Bytes += c.upload(c.contentOf(c.places().Locate(c.dir, c.withHome(name))))
	}
	c.emit(s.request)
	if s.Into != "" {
		c.label(labelFetched)
		c.fill(shell.Text(c.withHome(s.Into)), "")
	}
	if url := s.text("url"); hasAnyPrefix(strings.ToLower(url), "http:// https://") {
		if reads {
			c.fetchPage(shell.Text(url), events.ChannelHTTP)
		} else {
			c.touchesHost(shell.Text(url))
		}
	}
	for _, name := range named {
		if p := c.places().Locate(c.dir, c.withHome(name)); reads {
			c.emitAt(events.EffectRead, p)
		} else if p.Role != "" {
			c.writeAt(p, shell.Unknown(nil), "")
		}
	}
}

// fileArguments are the usual names of arguments that hold a path, or a list of them.
const fileArguments = "path paths file files file_path file_paths filePath filePaths local_path localPath source destination"

// localFiles returns the files that a server's arguments name. A relative path
// could be anywhere, even on the server.
func localFiles(members map[string]jsontext.Value) (files []string) {
	for argument := range strings.FieldsSeq(fileArguments) {
		names := []string{""}
		if unmarshal(members[argument], &names[0]) != nil && unmarshal(members[argument], &names) != nil {
			continue
		}
		files = append(files, slices.DeleteFunc(names, func(name string) bool { return !hasAnyPrefix(name, "/ ~/") })...)
	}
	return files
}

// words are those of a name, in lower case.
type words []string

func (w words) have(list string) bool {
	return slices.ContainsFunc(w, func(word string) bool { return listed(list, word) })
}

// onlyRead goes by the first verb, since later ones are often nouns, as in
// "get_post", and by any that follows an "and".
func (w words) onlyRead() bool {
	reads := false
	for i, word := range w {
		switch {
		case listed(mcpReads, word):
			reads = true
		case reads && (listed("and or then", w[i-1]) || listed("replace delete", word)), !reads && listed(mcpWrites+" "+mcpDeletes, word):
			return false
		}
	}
	// In front, "log" and its like may be verbs.
	return reads || len(w) > 0 && w[len(w)-1:].have(mcpReports) || len(w) > 1 && w[1:].have("context status logs")
}

// wordsOfName splits snake_case, kebab-case and camelCase.
func wordsOfName(name string) words {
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

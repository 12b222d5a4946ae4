package judge

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/judge/effect"
)

// describe says what a call is about, leaving out any content that it writes.
func describe(call effect.Call) string {
	switch call.Kind {
	case effect.Shell:
		return call.Command
	case effect.Change:
		paths := make([]string, len(call.Edits))
		for i, edit := range call.Edits {
			paths[i] = edit.Path
		}
		return strings.Join(slices.Compact(paths), " ")
	case effect.Fetch:
		return strings.Join(call.URLs, " ")
	case effect.Search:
		return call.Query
	case effect.Bookkeeping:
		return "" // plans and subagents' tasks are prompts by another name
	case effect.Read, effect.List:
		if len(call.Paths) > 0 {
			return strings.Join(call.Paths, " ")
		}
	}
	return arguments(call.Input)
}

// contentNames are the arguments in which tools take text to write.
var contentNames = []string{
	"body", "content", "contents", "data", "file_text", "newText", "new_source", "new_str", "new_string",
	"oldText", "old_str", "old_string", "patch", "text",
}

// maxArgument is the length past which a string is taken to be content.
const maxArgument = 256

// arguments returns a tool's input with each piece of content replaced by its
// size.
func arguments(input []byte) string {
	var out bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewBuffer(input), lenient)
	enc := jsontext.NewEncoder(&out, lenient)
	// contentDepth is that of the object whose content member is being read, or 0.
	var contentDepth int
	for {
		depth := dec.StackDepth()
		kind, members := dec.StackIndex(depth)
		isName := kind == '{' && members%2 == 0
		if isName && depth == contentDepth {
			contentDepth = 0
		}
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		if token.Kind() == '"' {
			switch text := token.String(); {
			case isName && contentDepth == 0 && slices.Contains(contentNames, text):
				contentDepth = depth
			case !isName && (len(text) > maxArgument || contentDepth > 0):
				token = jsontext.String(fmt.Sprintf("[%d bytes]", len(text)))
			}
		}
		if enc.WriteToken(token) != nil {
			break
		}
	}
	return strings.TrimSpace(out.String())
}

// cut returns at most n bytes of s, without splitting a character.
func cut(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

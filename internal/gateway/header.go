package gateway

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
)

const (
	headerSession  = "Mcp-Session-Id"
	headerRevision = "Mcp-Protocol-Version"
)

// A mirror is an argument that a tool's schema has repeated in a header.
type mirror struct {
	path   []string
	header string
}

// mirrorsOf returns the mirrors in the schema of the argument at path.
func mirrorsOf(schema jsontext.Value, path []string) (mirrors []mirror) {
	const maxDepth = 32 // each level is read again
	members := decode[object](schema)
	if name := decode[string](members["x-mcp-header"]); httpguts.ValidHeaderFieldName(name) {
		mirrors = append(mirrors, mirror{path, "Mcp-Param-" + name})
	}
	if len(path) < maxDepth {
		for name, property := range decode[object](members["properties"]) {
			mirrors = append(mirrors, mirrorsOf(property, append(slices.Clip(path), name))...)
		}
	}
	return mirrors
}

// routingHeader returns the headers in which, from 2026-07-28 on, a request repeats
// what it is. A client that speaks over standard streams sends none.
func routingHeader(method string, p params, mirrors []mirror) http.Header {
	header := http.Header{"Mcp-Method": {method}}
	switch method {
	case methodRead:
		header.Set("Mcp-Name", headerValue(p.uri))
	case methodGetPrompt:
		header.Set("Mcp-Name", headerValue(p.name))
	case methodCallTool:
		header.Set("Mcp-Name", headerValue(p.name))
		for _, m := range mirrors {
			value := p.arguments
			for _, name := range m.path {
				value = decode[object](value)[name]
			}
			switch value.Kind() {
			case '"':
				header.Set(m.header, headerValue(decode[string](value)))
			case '0':
				header.Set(m.header, strconv.FormatFloat(decode[float64](value), 'f', -1, 64))
			case 't', 'f':
				header.Set(m.header, string(value))
			}
		}
	}
	return header
}

// headerValue encodes text that a header cannot carry as it is.
func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || text != strings.TrimSpace(text) || strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
	}
	return text
}

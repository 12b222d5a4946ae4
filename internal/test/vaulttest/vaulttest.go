// Package vaulttest writes and finds secret values for tests, without the code
// that they test.
package vaulttest

import (
	"bytes"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// Encodings are the ways that a value must be recognised in, by name.
var Encodings = func() map[string]func(string) string {
	std := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	b32 := func(s string) string { return base32.StdEncoding.EncodeToString([]byte(s)) }
	all := map[string]func(string) string{
		"verbatim":          func(s string) string { return s },
		"query":             url.QueryEscape,
		"path":              url.PathEscape,
		"query twice":       func(s string) string { return url.QueryEscape(url.QueryEscape(s)) },
		"every byte":        percentAll,
		"every byte twice":  func(s string) string { return url.QueryEscape(percentAll(s)) },
		"json":              jsonEscape,
		"json twice":        func(s string) string { return jsonEscape(jsonEscape(s)) },
		"json with slashes": func(s string) string { return strings.ReplaceAll(jsonEscape(s), "/", `\/`) },
		"json in ascii":     unicodeAll,
		"json in a query":   func(s string) string { return url.QueryEscape(jsonEscape(s)) },
		"base64 wrapped":    func(s string) string { return chop(std(s), 10, "\r\n") },
		"base64 in a query": func(s string) string { return url.QueryEscape(std(s)) },
		"hex":               func(s string) string { return hex.EncodeToString([]byte(s)) },
		"hex in capitals":   func(s string) string { return fmt.Sprintf("%X", s) },
		"hex as od":         func(s string) string { return fmt.Sprintf("% x", s) },
		"hex in labels":     func(s string) string { return chop(hex.EncodeToString([]byte(s)), 7, ".") },
		"base32 in labels":  func(s string) string { return chop(strings.ToLower(strings.TrimRight(b32(s), "=")), 9, ".") },
		"labels":            func(s string) string { return chop(s, 5, ".") },
		"bytes reversed":    func(s string) string { return string(reversed([]byte(s))) },
		"runes reversed":    func(s string) string { return string(reversed([]rune(s))) },
	}
	for n := range 5 {
		before := "user:"[:n]
		all[fmt.Sprint("base64 after ", n)] = func(s string) string { return std(before + s + "&rest") }
		all[fmt.Sprint("base64url after ", n)] = func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(before + s)) }
		all[fmt.Sprint("base32 after ", n)] = func(s string) string { return b32(before + s + "\n") }
	}
	return all
}()

// Traces names the encodings in which text holds value. It looks for the middle
// of each, so value should be 24 bytes long or more.
func Traces(text, value string) (names []string) {
	text = strings.ToLower(text)
	for name, encode := range Encodings {
		encoded := strings.ToLower(encode(value))
		if strings.Contains(text, encoded[len(encoded)/3:2*len(encoded)/3]) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func percentAll(s string) string {
	return "%" + strings.ReplaceAll(fmt.Sprintf("% x", s), " ", "%")
}

func jsonEscape(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s)
	return string(quoted[1 : len(quoted)-1])
}

func unicodeAll(s string) string {
	var escaped []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		escaped = fmt.Appendf(escaped, `\u%04X`, unit)
	}
	return string(escaped)
}

func chop(s string, size int, separator string) string {
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(s), size)), []byte(separator)))
}

func reversed[T any](s []T) []T {
	slices.Reverse(s)
	return s
}

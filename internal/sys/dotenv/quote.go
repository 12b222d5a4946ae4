package dotenv

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	// Some readers take any # for a comment, so it is not among these.
	needsNoQuotes = lazyregexp.New(`^[\w.,:/@+%=-]+$`)
	escaper       = strings.NewReplacer("\n", `\n`, "\r", `\r`, `"`, `\"`, `\`, `\\`, `$`, `\$`, "`", "\\`")
)

// CanHold reports whether value is text, which is all that a .env file holds.
func CanHold(value []byte) bool { return utf8.Valid(value) && bytes.IndexByte(value, 0) < 0 }

// Quote spells value on one line, so that [Parse] reads it back.
func Quote(value string) string {
	if needsNoQuotes.MatchString(value) {
		return value
	}
	return inQuotes(value)
}

// inQuotes avoids escapes where it can, since readers differ on those.
func inQuotes(value string) string {
	escaped := escaper.Replace(value)
	if escaped != value && !strings.ContainsAny(value, "'\r\n") {
		return "'" + value + "'"
	}
	return `"` + escaped + `"`
}

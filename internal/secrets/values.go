package secrets

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/vault"
)

// commonWords are the passwords of development set-ups.
var commonWords = []string{
	"12345678", "administrator", "changeit", "changeme", "database", "development", "localhost", "minioadmin",
	"password", "postgres", "postgresql", "production", "rabbitmq",
}

// Untraceable says why value gets no fingerprint, or returns "". One of everyday
// text would refuse everyday commands.
func Untraceable(value []byte) string {
	switch {
	case !vault.Recognisable(value):
		return fmt.Sprintf("too short to fingerprint (under %d characters)", vault.MinLength)
	case slices.Contains(commonWords, strings.ToLower(string(value))):
		return "too common a word to fingerprint"
	}
	return ""
}

// steeringVariables choose which code runs, beside those of the loader.
var steeringVariables = []string{"PATH", "BASH_ENV", "NODE_OPTIONS", "GCONV_PATH"}

// IsLoaderVariable reports whether name could put other code into a bound program.
func IsLoaderVariable(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "DYLD_")
}

// Steers reports whether name decides what code runs or where its traffic goes,
// and so may not be set from the vault.
func Steers(name string) bool {
	name = strings.ToUpper(name)
	return IsLoaderVariable(name) || slices.Contains(steeringVariables, name) || strings.HasSuffix(name, "_PROXY")
}

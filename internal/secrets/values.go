package secrets

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/vault"
)

// commonWords are the passwords of development set-ups.
var commonWords = []string{
	"12345678", "administrator", "changeit", "changeme", "database", "development", "localhost", "minioadmin",
	"password", "postgres", "postgresql", "production", "rabbitmq",
}

// Untraceable says why value gets no fingerprint, or returns "". A fingerprint
// is for good, and one of everyday text would refuse everyday commands.
func Untraceable(value []byte) string {
	switch {
	case !vault.Recognisable(value):
		return fmt.Sprintf("too short to fingerprint (under %d characters)", vault.MinLength)
	case slices.Contains(commonWords, strings.ToLower(string(value))):
		return "too common a word to fingerprint"
	}
	return ""
}

var (
	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|auth|cred|salt|private|hook|pin`)
	// A word, a small number, a host, or an address with only words in its path.
	settingValue = regexp.MustCompile(`^([a-z]{1,12}|\d{1,9}|[a-z]{2}-[a-z]+-\d|` +
		`(\w+://)?(localhost|[a-z\d-]{1,20}(\.[a-z\d-]{1,20})+)(:\d+)?(/([a-z]{1,12}|v?\d))*/?)$`)
)

// IsSetting reports whether a variable of a .env file is plainly no secret, as
// NODE_ENV=production and API_URL=https://api.example.com/v1 are not.
func IsSetting(name, value string) bool {
	return !secretName.MatchString(name) && settingValue.MatchString(value)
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

package secrets

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/vault"
)

// These match a name in lower case, with an underscore between its words.
var (
	secretName = lazyregexp.New(`pass(word|wd|phrase|code)|secret|auth$|(pass|pwd|token|key|hook|salt)s?\d*(_|$)|` +
		`(^|_)(pw|pin|pat|sig|otp|totp|jwt|creds?|credentials?|authorization|bearer|cookie|private|pepper|seed|mnemonic|licen[cs]e|signature|hmac)\d*(_|$)`)
	// A name about a secret, such as TOKEN_TTL, rather than of one.
	aboutASecret = lazyregexp.New(`^(max|min|num|use|enable|disable)_|(sort|partition|primary|cache|routing)_key$|` +
		`_(file|path|dir|url|uri|endpoint|host|port|domain|name|id|service|server|store|bucket|project|user|` +
		`username|type|mode|method|provider|driver|header|prefix|length|size|count|limit|ttl|timeout|expiry|expires|expires_in|` +
		`expiration|lifetime|age|seconds|minutes|hours|days|enabled|region|algorithm|issuer|audience|realm|rounds|scopes?)$`)
	// Whoever knows the whole of such an address can post to it.
	hookName = lazyregexp.New(`hooks?(_url|_uri|_endpoint)?$`)
)

var (
	camelHump = lazyregexp.New(`([a-z\d])([A-Z])`)
	isSwitch  = lazyregexp.New(`(?i)^(true|false|yes|no|on|off|null|none|0|1)$`)
	// A user in an address, or a user and a password in front of a host.
	holdsLogin = lazyregexp.New(`://[^/]*@|:[^/\s]*@`)
	variables  = lazyregexp.New(`\$\{\w+}|\$[A-Z_]+\b`)
	parameters = lazyregexp.New(`([\w.-]+)=`)
	// Accents and symbols part pieces too, since no generated secret has them.
	pieces = lazyregexp.New(`[^\s\p{M}\p{So}\p{Cf}_.,:;/@=?&#*~|'"()<>\[\]{}+-]+`)
	// A word or a few in camel case, such as v2 or MyShop, a number with its unit, a
	// colour, a format's verb, or an abbreviation that is known to have digits inside.
	plainPiece = lazyregexp.New(`^((\p{Lu}{1,15}|\p{Lu}?\p{Ll}{1,15}(\p{Lu}\p{Ll}{2,15}){0,3}|\p{Lo}+)\d{0,2}[!]?|` +
		`\d{1,9}[A-Za-z%]{0,3}|[\da-fA-F]{6}|%\pL?|k8s|e2e|i18n|l10n|a11y|b2[bc])$`)
	unspoken = lazyregexp.New(`(?i)[b-df-hj-np-tv-xz]{6}`)
)

// IsSetting reports whether a variable of a .env file is no secret: its name does
// not call it one, and its value is made of words and small numbers, as those of
// APP_NAME=shop-backend and API_URL=https://api.example.com/v1 are.
//
// A mistake the other way costs little. What this takes for a secret by its value
// is unlike everyday text, and so is seldom met in an everyday command.
func IsSetting(name, value string) bool {
	if isSwitch.MatchString(value) {
		return true
	}
	if namesASecret(name) || holdsLogin.MatchString(value) {
		return false
	}
	for _, parameter := range parameters.FindAllStringSubmatch(value, -1) {
		if namesASecret(parameter[1]) {
			return false
		}
	}
	// Redaction hides every value in an address's query, even sslmode=disable.
	if noQuery := strings.ReplaceAll(value, "?", " "); redact.Text(noQuery) != noQuery {
		return false
	}
	for _, piece := range pieces.FindAllString(variables.ReplaceAllString(value, " "), -1) {
		if !plainPiece.MatchString(piece) || unspoken.MatchString(piece) {
			return false
		}
	}
	return true
}

func namesASecret(name string) bool {
	name = strings.ToLower(camelHump.ReplaceAllString(name, "${1}_$2"))
	name = strings.NewReplacer("-", "_", ".", "_", "/", "_").Replace(name)
	return hookName.MatchString(name) || secretName.MatchString(name) && !aboutASecret.MatchString(name)
}

// sortOut returns the references of the settings among values. chosen says which
// the person has called a setting, or not.
func sortOut(values map[vault.Ref][]byte, chosen map[vault.Ref]bool) (settings []vault.Ref) {
	var secret []string
	for _, ref := range vault.SortedRefs(values) {
		setting, decided := chosen[ref]
		if !decided {
			setting = IsSetting(variableOf(ref), string(values[ref]))
		}
		if setting {
			settings = append(settings, ref)
		} else if Untraceable(values[ref]) == "" {
			secret = append(secret, string(values[ref]))
		}
	}
	// However plain it looks, a value that holds a secret would give that away.
	return slices.DeleteFunc(settings, func(ref vault.Ref) bool {
		value := string(values[ref])
		return !chosen[ref] && slices.ContainsFunc(secret, func(s string) bool { return strings.Contains(value, s) })
	})
}

// variableOf returns the name that a value had in the file that it came from.
func variableOf(ref vault.Ref) string { return cmp.Or(ref.Field, ref.Name) }

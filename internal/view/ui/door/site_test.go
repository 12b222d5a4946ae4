package door

import (
	"strings"
	"testing"
)

func TestAnOriginIsSpeltAsABrowserWill(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"https://laptop.example":          "https://laptop.example",
		"HTTPS://Laptop.Example:443/\r\n": "https://laptop.example",
		"https://laptop.example:08443":    "https://laptop.example:8443",
		"https://bücher.example":          "https://xn--bcher-kva.example",
	} {
		if got, err := ParseOrigin(typed); got != want {
			t.Errorf("%q: got %q, %v", typed, got, err)
		}
	}
	for typed, want := range map[string]string{
		"":                             "https://HOST",
		"laptop.example":               "https://HOST",
		"http://laptop.example":        "https://HOST",
		"https://laptop.example/fwlog": "must end",
		"https://me@laptop.example":    "must end",
		"https://192.0.2.1":            "IP address",
		"https://[::1]:8443":           "IP address",
		"https://*.example":            "no domain name",
		"https://laptop.example:70000": "port",
	} {
		if got, err := ParseOrigin(typed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v, want an error about %q", typed, got, err, want)
		}
	}
}

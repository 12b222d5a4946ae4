package secrets

import (
	"errors"
	"testing"

	"github.com/fwlog/fwlog/events"
)

func TestVariablesThatSteerAreRefused(t *testing.T) {
	for assignment, refused := range map[string]bool{
		"PATH=vault://a": true, "LD_PRELOAD=vault://a": true, "DYLD_LIBRARY_PATH=vault://a": true,
		"https_proxy=http://me:vault://a@proxy": true, "NO_PROXY=vault://a": true, "LD_PRELOAD=/tmp/x.so": true,
		"PATH=/bin": false, "HTTPS_PROXY=http://proxy": false, "OLD_PATH=vault://a": false,
	} {
		if err := new(Variables).Set(assignment); errors.Is(err, ErrSteers) != refused {
			t.Errorf("%s: got %v", assignment, err)
		}
	}
}

func TestHostBinding(t *testing.T) {
	for typed, want := range map[string]events.Binding{
		"API.example.com":          {Host: "api.example.com"},
		"api.example.com:443":      {Host: "api.example.com"},
		"api.example.com:80":       {Host: "api.example.com:80"},
		"https://api.example.com/": {Host: "api.example.com"},
		"HTTP://localhost:8080":    {Host: "localhost:8080", Plain: true},
		"[::1]:8443":               {Host: "[::1]:8443"},
		"api.example.com/v1":       {},
		"*.example.com":            {},
		"ftp://example.com":        {},
		"example.com:99999":        {},
		"":                         {},
	} {
		if got, err := HostBinding(typed); got != want || (err == nil) != (want.Host != "") {
			t.Errorf("%q: got %+v, %v", typed, got, err)
		}
	}
}

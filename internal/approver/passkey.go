package approver

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// maxPasskeyName is as many bytes of a name as every authenticator keeps.
const maxPasskeyName = 64

// CheckPasskeyName refuses a name that a new passkey cannot have beside keys.
func CheckPasskeyName(keys []events.Passkey, name string) error {
	if name == "" || len(name) > maxPasskeyName || !utf8.ValidString(name) || term.Escape(name) != name {
		return fmt.Errorf("a passkey's name must be printable text of at most %d bytes, such as \"phone\"", maxPasskeyName)
	}
	if _, err := FindPasskey(keys, name); err == nil {
		return fmt.Errorf("there is a passkey called %q already; remove that, or choose another name", name)
	}
	return nil
}

// FindPasskey returns the one of keys with a name or an id, in any letter case.
func FindPasskey(keys []events.Passkey, name string) (events.Passkey, error) {
	name = strings.TrimSpace(name)
	i := slices.IndexFunc(keys, func(key events.Passkey) bool {
		return strings.EqualFold(key.Name, name) || strings.EqualFold(key.ID(), name)
	})
	if i < 0 {
		return events.Passkey{}, errors.New("there is no passkey " + term.Quote(name))
	}
	return keys[i], nil
}

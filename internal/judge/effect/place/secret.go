package place

import (
	"path"

	"github.com/fwlog/fwlog/events"
)

// IsSecret reports whether a file's name alone gives it [events.RoleSecret].
func IsSecret(file string) bool { return roleByName(file, "") == events.RoleSecret }

// MayHoldSecrets reports whether a file is a secret one, or would hold credentials
// if any folder above it were a home.
func MayHoldSecrets(file string) bool {
	for dir := file; dir != path.Dir(dir); {
		dir = path.Dir(dir)
		if role := roleByName(file, dir); role == events.RoleSecret || role == events.RoleCredentials {
			return true
		}
	}
	return false
}

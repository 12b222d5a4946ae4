package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nkeys"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/team"
)

// MemberConfig returns the server configuration that admits the holder of a public
// nkey to the cluster that deploy/ describes: a block of members.conf, or for an admin
// all of admin.conf.
func MemberConfig(role team.Role, name, publicKey string) (string, error) {
	rights, known := map[team.Role][]remote.Right{
		team.Machine: slices.Concat(remote.AppendRights(name), remote.ReadOwnRights(name)),
		team.Auditor: remote.ReadAllRights(),
		team.Admin:   nil,
	}[role]
	switch err := team.CheckName(name); {
	case !known:
		return "", fmt.Errorf("unknown role %q: choose machine, auditor or admin", role)
	case err != nil:
		return "", err
	case !nkeys.IsValidPublicUserKey(publicKey):
		// Not quoted, in case it is the seed.
		return "", fmt.Errorf("the key of %s is no public user nkey, which begins with U", name)
	case role == team.Admin:
		return fmt.Sprintf("users: [{nkey: %s}] # %s\n", publicKey, name), nil
	}
	var config strings.Builder
	fmt.Fprintf(&config, "\"%s-%s\" {\n  users: [{nkey: %s}]\n  imports: [\n", role, name, publicKey)
	for _, right := range slices.Concat(remote.AnyRights(), rights) {
		fmt.Fprintf(&config, "    {service: {account: FWLOG, subject: %q}", right.Subject)
		if right.As != "" {
			fmt.Fprintf(&config, ", to: %q", right.As)
		}
		config.WriteString("}\n")
	}
	return config.String() + "  ]\n}\n", nil
}

package fleet

import (
	"fmt"
	"strings"

	"github.com/nats-io/nkeys"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// A Role is what a member may do in the cluster that deploy/ describes.
type Role string

// The roles.
const (
	Machine Role = "machine" // appends to its own logs, and reads them
	Auditor Role = "auditor" // reads every log
	Admin   Role = "admin"   // owns the stream
)

// A machine says "self" wherever it can, and the server puts its name there.
// Its one consumer bears that name too, so that it can neither pull from
// another's nor make any number of them.
const machineAccount = `"machine-{name}" {
  users: [{nkey: {key}}]
  imports: [
    {service: {account: FWLOG, subject: "$JS.API.INFO"}}
    {service: {account: FWLOG, subject: "fwlog.{name}.*"}, to: "fwlog.self.*"}
    {service: {account: FWLOG, subject: "$JS.API.DIRECT.GET.FWLOG.fwlog.{name}.*"}, to: "$JS.API.DIRECT.GET.FWLOG.fwlog.self.*"}
    {service: {account: FWLOG, subject: "$JS.API.CONSUMER.CREATE.FWLOG.{name}.fwlog.{name}.*"}}
    {service: {account: FWLOG, subject: "$JS.API.CONSUMER.MSG.NEXT.FWLOG.{name}"}}
    {service: {account: FWLOG, subject: "$JS.API.CONSUMER.DELETE.FWLOG.{name}"}}
  ]
}
`

const auditorAccount = `"auditor-{name}" {
  users: [{nkey: {key}}]
  imports: [
    {service: {account: FWLOG, subject: "$JS.API.INFO"}}
    {service: {account: FWLOG, subject: "$JS.API.STREAM.INFO.FWLOG"}}
    {service: {account: FWLOG, subject: "$JS.API.CONSUMER.CREATE.FWLOG.>"}}
    {service: {account: FWLOG, subject: "$JS.API.CONSUMER.MSG.NEXT.FWLOG.*"}}
    {service: {account: FWLOG, subject: "$JS.API.CONSUMER.DELETE.FWLOG.*"}}
  ]
}
`

const adminUser = `users: [{nkey: {key}}] # {name}
`

var memberName = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

// MemberConfig returns the server configuration that admits the holder of a
// public nkey: a block of members.conf, or for an admin all of admin.conf.
func MemberConfig(role Role, name, publicKey string) (string, error) {
	template, known := map[Role]string{Machine: machineAccount, Auditor: auditorAccount, Admin: adminUser}[role]
	switch {
	case !known:
		return "", fmt.Errorf("unknown role %q: choose machine, auditor or admin", role)
	case !memberName.MatchString(name):
		return "", fmt.Errorf("%q cannot name a member: use up to 63 letters, digits, - and _", name)
	case name == remote.Self:
		return "", fmt.Errorf("the name %q is reserved: choose another", name)
	case !nkeys.IsValidPublicUserKey(publicKey):
		// Not quoted, in case it is the seed.
		return "", fmt.Errorf("the key of %s is no public user nkey, which begins with U", name)
	}
	return strings.NewReplacer("{name}", name, "{key}", publicKey).Replace(template), nil
}

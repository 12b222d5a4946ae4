package team

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/jwt/v2"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
)

// CheckUnused says why a team cannot be founded in dir, if it cannot.
func CheckUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	switch {
	case len(entries) > 0:
		return fmt.Errorf("%s is not empty, and may hold a team's key; name a new folder", dir)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

// Found makes a new team in dir: the seat of its first admin, and a folder for each
// node. The team's key and that admin's own are both under passphrase.
func Found(dir, admin, passphrase string, nodes []Node, settings Settings) (*Seat, error) {
	if err := errors.Join(CheckName(admin), CheckUnused(dir)); err != nil {
		return nil, err
	}
	key := Key{ed25519.NewKeyFromSeed(randomSeed())}
	sealed, err := sealKey(key.private.Seed(), passphrase, teamKeyPurpose)
	if err != nil {
		return nil, err
	}
	authority, err := newAuthority()
	if err != nil {
		return nil, err
	}
	settings.Format, settings.Team, settings.CA = invitationFormat, key.public(), string(authority.pem())
	for _, node := range nodes {
		settings.URLs = append(settings.URLs, "tls://"+node.address(0))
	}
	founder, in, err := newMember(Member{Name: admin, Role: Admin}, settings, sealed)
	if err != nil {
		return nil, err
	}
	membership := Membership{Revision: 1, Members: []Member{founder}}
	membership.Reviewers.raise()
	if in.Membership, err = signer.SignJWS(key.private, membershipType, membership); err != nil {
		return nil, err
	}
	accounts, err := key.accountsConfig()
	if err != nil {
		return nil, err
	}
	seat, err := in.Seat(dir, passphrase)
	for i := 0; i < len(nodes) && err == nil; i++ {
		err = writeNode(filepath.Join(dir, NodeName(i)), configOf(nodes, i, accounts), authority, nodes[i])
	}
	return seat, err
}

func writeNode(dir string, config []byte, authority certificate, node Node) error {
	own, err := authority.certify(node)
	if err != nil {
		return err
	}
	key, err := own.keyPEM()
	if err != nil {
		return err
	}
	if err := durable.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	write := func(name string, data []byte) error { return durable.WriteFile(filepath.Join(dir, name), data, 0o600) }
	return errors.Join(write("nats-server.conf", config), write("ca.pem", authority.pem()), write("node.pem", own.pem()), write("node-key.pem", key))
}

// accountsConfig has a node trust the team's operator, and know the hubs. The founder's
// account is not among them, or each start of a node would undo its retirement.
func (k Key) accountsConfig() (string, error) {
	operator := jwt.NewOperatorClaims(k.operator().id)
	operator.Name, operator.SystemAccount = "fwlog", k.account(systemHub).id
	token, err := operator.Encode(k.operator())
	if err != nil {
		return "", err
	}
	var config strings.Builder
	fmt.Fprintf(&config, "operator: %s\n\n# The members' accounts arrive here, signed by the operator.\nresolver {\n  type: full\n  dir: \"accounts\"\n}\n\nresolver_preload {\n", token)
	for _, name := range []hub{systemHub, copiesHub, boardsHub} {
		token, err := k.hubAccount(name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&config, "  # %s\n  %s: %s\n", name, k.account(name).id, token)
	}
	return config.String() + "}\n", nil
}

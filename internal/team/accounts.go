package team

import (
	"slices"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/fwlog/fwlog/internal/offsite/remote"
)

// A hub is one of the cluster's fixed accounts. Only the team's key makes users of them.
type hub string

const (
	systemHub hub = "SYS"
	// The boards are apart from the copies, since whoever may make a consumer can
	// have it deliver to any subject of that account.
	copiesHub hub = "FWLOG"
	boardsHub hub = "FWTEAM"
)

// hubAccount returns the JWT of a hub. Its exports need no activation tokens: only the
// operator's key can give an account an import.
func (k Key) hubAccount(name hub) (string, error) {
	claims := jwt.NewAccountClaims(k.account(name).id)
	claims.Name = string(name)
	serve := func(subjects ...string) {
		for _, subject := range subjects {
			claims.Exports.Add(&jwt.Export{Type: jwt.Service, Subject: jwt.Subject(subject), ResponseType: jwt.ResponseTypeStream})
		}
	}
	switch name {
	case systemHub:
		return claims.Encode(k.operator())
	case copiesHub:
		for _, right := range slices.Concat(remote.AnyRights(), remote.AppendRights(anyName), remote.ReadAllRights()) {
			serve(right.Subject)
		}
	case boardsHub:
		serve(remote.ReadBoardSubject, remote.NoteBoard+".>", remote.ReviewBoard+".>")
		claims.Exports.Add(&jwt.Export{Type: jwt.Stream, Subject: remote.NewsPrefix + ">"})
	}
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	return claims.Encode(k.operator())
}

// memberAccount returns the JWT that gives a member its role's rights, or that shuts
// it out once it is retired.
func (k Key) memberAccount(m Member) (string, error) {
	claims := jwt.NewAccountClaims(m.Account)
	claims.Name = m.Name
	if !m.Active() {
		claims.Limits.Conn = 0
		claims.RevokeAt(jwt.All, time.Now())
		return claims.Encode(k.operator())
	}
	copies, posts, news := remote.AnyRights(), []string{remote.ReadBoardSubject}, []string(nil)
	if m.Role.Records() {
		copies = append(copies, remote.AppendRights(m.Name)...)
		posts = append(posts, itemSubject(m.Name, anyName), alarmSubject(m.Name))
		news = append(news, reviewersSubject, policySubject, switchSubject, answerSubject(m.Name, anyName))
	}
	if m.Role == Machine {
		copies = append(copies, remote.ReadOwnRights(m.Name)...)
	}
	if m.Role.Audits() {
		copies = append(copies, remote.ReadAllRights()...)
	}
	if m.Role.Reviews() {
		posts = append(posts, switchSubject, answerSubject(anyName, anyName))
	}
	copiesID, boardsID := k.account(copiesHub).id, k.account(boardsHub).id
	for _, right := range copies {
		claims.Imports.Add(&jwt.Import{Type: jwt.Service, Account: copiesID, Subject: jwt.Subject(right.Subject), LocalSubject: jwt.RenamingSubject(right.As)})
	}
	for _, subject := range posts {
		claims.Imports.Add(&jwt.Import{Type: jwt.Service, Account: boardsID, Subject: jwt.Subject(subject)})
	}
	for _, subject := range news {
		claims.Imports.Add(&jwt.Import{Type: jwt.Stream, Account: boardsID, Subject: jwt.Subject(remote.NewsPrefix + subject)})
	}
	return claims.Encode(k.operator())
}

// newCreds returns the credentials file of a new user of account. A life of zero has no end.
func newCreds(account nkey, life time.Duration) (string, error) {
	user := newNKey(nkeys.PrefixByteUser, randomSeed())
	claims := jwt.NewUserClaims(user.id)
	if life > 0 {
		claims.Expires = time.Now().Add(life).Unix()
	}
	token, err := claims.Encode(account)
	if err != nil {
		return "", err
	}
	seed, err := user.Seed()
	if err != nil {
		return "", err
	}
	creds, err := jwt.FormatUserConfig(token, seed)
	return string(creds), err
}

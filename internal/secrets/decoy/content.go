package decoy

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/projections"
)

// No program loads a file with one of these names by itself, so a decoy breaks no
// build and no login. Each row is the names for one decoy.
var (
	envNames       = []string{".env.production.bak", ".env.prod.backup", ".env.production.old", ".env.prod.orig"}
	workspaceNames = [][]string{envNames, {"deploy-credentials.json", "prod-credentials.json", "ci-credentials.json"}}
	homeNames      = [][]string{envNames, {".aws/credentials.bak", ".aws/credentials.old", ".aws/credentials.prod"}}
)

// Paths picks where to plant in a workspace, or in a home folder. It leaves out a
// decoy whose folder does not exist, and one that is among those planted.
func Paths(dir string, isHome bool, planted projections.Decoys) (paths []string, err error) {
	rows := workspaceNames
	if isHome {
		rows = homeNames
	}
	for _, names := range rows {
		var free []string
		var done bool
		for _, name := range names {
			path := filepath.Join(dir, name)
			folder, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				done = true
				break
			}
			path = filepath.Join(folder, filepath.Base(path))
			if _, err := os.Lstat(path); err != nil {
				free = append(free, path)
			} else if planted.At(path) != nil {
				done = true
			}
		}
		switch {
		case done:
		case len(free) == 0:
			return nil, errors.New("every usual name for a decoy is taken, as " + names[0] + " is; name a file")
		default:
			paths = append(paths, free[mathrand.IntN(len(free))])
		}
	}
	return paths, nil
}

// invent returns content that suits a file's name, and the values in it. They are
// random, so no service takes them.
func invent(path string) (content string, values []string) {
	id, secret, token := "AKIA"+rand.Text()[:16], random(40), "ghp_"+random(36)
	switch {
	case strings.EqualFold(filepath.Ext(path), ".json"):
		const text = `{
  "environment": "production",
  "aws_access_key_id": %q,
  "aws_secret_access_key": %q,
  "github_token": %q
}
`
		return fmt.Sprintf(text, id, secret, token), []string{id, secret, token}
	case strings.HasPrefix(filepath.Base(path), "credentials"):
		return fmt.Sprintf("[production]\naws_access_key_id = %s\naws_secret_access_key = %s\n", id, secret), []string{id, secret}
	}
	password := random(24)
	const text = `DATABASE_URL=postgres://app:%s@db-primary.internal:5432/app_production
AWS_REGION=us-east-1
AWS_ACCESS_KEY_ID=%s
AWS_SECRET_ACCESS_KEY=%s
GITHUB_TOKEN=%s
`
	return fmt.Sprintf(text, password, id, secret, token), []string{password, id, secret, token}
}

// random returns n letters and digits.
func random(n int) string {
	data := make([]byte, n)
	rand.Read(data)
	return strings.NewReplacer("+", "p", "/", "S").Replace(base64.StdEncoding.EncodeToString(data))[:n]
}

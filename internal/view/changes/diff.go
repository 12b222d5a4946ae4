package changes

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// maxDiffed is the largest file that is compared.
const maxDiffed = 1 << 20

// diff compares the file as the calls first found it with the file as it is now.
func (f *File) diff(copies *saved.Reader, name string, scrub func(string) string) string {
	name = strings.TrimPrefix(term.Escape(name), "/")
	from, to := "a/"+name, "b/"+name
	if f.New {
		from = os.DevNull
	}
	if f.Change == Deleted {
		to = os.DevNull
	}
	before, after, err := f.texts(copies)
	if err == nil {
		// Whole texts are redacted, since a secret may be known only by its context.
		if diff := udiff.Unified(from, to, scrub(before), scrub(after)); diff != "" || before == after {
			return diff
		}
		err = errors.New("only redacted text differs")
	}
	return "--- " + from + "\n+++ " + to + "\n@@ not shown: " + err.Error() + " @@\n"
}

var errLarge = errors.New("it is larger than 1 MiB")

func (f *File) texts(copies *saved.Reader) (before, after string, err error) {
	var old, now []byte
	switch {
	case f.secret:
		return "", "", errors.New("it is a secret file, or was written from one")
	case f.New:
	case f.before == nil:
		return "", "", errors.New("no copy of what it held is kept")
	case f.before.Size > maxDiffed:
		return "", "", errLarge
	default:
		if old, err = copies.Content(*f.before); err != nil {
			return "", "", err
		}
	}
	switch info, err := os.Lstat(f.Path); {
	case f.Change == Deleted, errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", "", err
	case !isDirect(path.Dir(f.Path)):
		return "", "", errors.New("a folder above it is now a symlink")
	case info.Size() > maxDiffed:
		return "", "", errLarge
	default:
		if now, err = saved.Read(f.Path, info.Mode()); err != nil {
			return "", "", err
		}
	}
	if bytes.IndexByte(old, 0) >= 0 || bytes.IndexByte(now, 0) >= 0 {
		return "", "", errors.New("it is not text")
	}
	return string(old), string(now), nil
}

// isDirect reports whether no symlink leads to dir, as none did when a call named it.
func isDirect(dir string) bool {
	resolved, err := filepath.EvalSymlinks(dir)
	return err == nil && resolved == dir
}

// followSecrets notes all that a call writes if it also reads a secret, since under
// another name no pattern finds every value of an .env file.
func (g *gathering) followSecrets(effects []events.Effect) {
	hasSecretRole := func(e events.Effect) bool { return e.Role == events.RoleSecret || e.Role == events.RoleCredentials }
	reads := slices.ContainsFunc(effects, func(e events.Effect) bool {
		return e.Kind == events.EffectReadCredential || g.isSecret(e.From) || e.Kind == events.EffectRead && (hasSecretRole(e) || g.isSecret(e.Path))
	})
	for _, e := range effects {
		changes := e.Kind == events.EffectWrite && e.By != "mkdir" || e.Kind == events.EffectDelete && !e.Has(events.TraitRecursive)
		if changes && e.Path != "" && (hasSecretRole(e) || reads && e.Kind == events.EffectWrite) {
			g.secret[e.Path] = true
		}
	}
}

func (g *gathering) isSecret(file string) bool {
	for dir := file; dir != path.Dir(dir); dir = path.Dir(dir) {
		if g.secret[dir] {
			return true
		}
	}
	return place.MayHoldSecrets(file)
}

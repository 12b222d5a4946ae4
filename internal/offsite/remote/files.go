package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// A remote has up to three files in the home, each named after it.
func bookmarkPath(dir home.Dir, name string) string { return dir.Path("remotes", name+".json") }

func loginPath(dir home.Dir, name string) string {
	return filepath.Join(dir.Keys(), "remote-"+name+".json")
}

func progressPath(dir home.Dir, name string) string {
	return filepath.Join(dir.Cache(), "remotes", name+".json")
}

var validName = lazyregexp.New(`^[a-z0-9][a-z0-9._-]{0,99}$`)

// CheckName says why name cannot be a remote's, if it cannot.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a remote: use up to 100 small letters, digits, dots, - and _", name)
	}
	return nil
}

// DefaultName names a remote after one of the URLs that [ParseURLs] returned.
func DefaultName(url string) string {
	_, address, _ := strings.Cut(strings.TrimSuffix(url, ":4222"), "://")
	name := strings.Join(strings.FieldsFunc(address, func(r rune) bool {
		return r != '.' && !validName.MatchString(string(r))
	}), "-")
	if CheckName(name) != nil {
		return "remote"
	}
	return name
}

// A Bookmark says where a log's copy is. It lies outside the log, so that it is
// still there when the log is not, and it goes once the remote has been sent
// its own removal. The daemon takes its orders from the log alone.
type Bookmark struct {
	Remote events.RemoteAdd `json:"remote"`
	// Key is the verifier key of the log that was last copied there.
	Key string `json:"key"`
}

func readBookmarks(dir home.Dir) ([]Bookmark, error) {
	entries, err := os.ReadDir(dir.Path("remotes"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var bookmarks []Bookmark
	for _, entry := range entries {
		name, isJSON := strings.CutSuffix(entry.Name(), ".json")
		if !isJSON || CheckName(name) != nil {
			continue
		}
		bookmark, err := readJSON[Bookmark](bookmarkPath(dir, name))
		if err != nil {
			return nil, err
		}
		if bookmark.Remote.Name == name {
			bookmarks = append(bookmarks, bookmark)
		}
	}
	return bookmarks, nil
}

func bookmarked(dir home.Dir, name string) bool {
	_, err := os.Stat(bookmarkPath(dir, name))
	return err == nil
}

// Forget removes all that a home keeps of a remote outside its log.
func Forget(dir home.Dir, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	return errors.Join(removeFile(progressPath(dir, name)), removeFile(loginPath(dir, name)), removeFile(bookmarkPath(dir, name)))
}

// LoadAccess completes a remote with the login that was saved for it, if any.
func LoadAccess(dir home.Dir, remote events.RemoteAdd) (Access, error) {
	login, err := readJSON[Login](loginPath(dir, remote.Name))
	if err != nil {
		// The parser's complaint might quote the password.
		return Access{}, fmt.Errorf("cannot read %s: add the remote again to replace it", loginPath(dir, remote.Name))
	}
	return Access{RemoteAdd: remote, Login: login}, nil
}

// SaveLogin keeps a's login among the home's keys, where the daemon finds it.
func SaveLogin(dir home.Dir, a Access) error {
	if a.Login == (Login{}) {
		return removeFile(loginPath(dir, a.Name))
	}
	return saveJSON(loginPath(dir, a.Name), a.Login)
}

// readJSON returns the zero value for a file that does not exist.
func readJSON[T any](path string) (T, error) {
	var value, zero T
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return zero, nil
	}
	if err != nil {
		return zero, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return zero, fmt.Errorf("%s is damaged, and may be deleted: %w", path, err)
	}
	return value, nil
}

// saveJSON leaves a file alone if it is already right.
func saveJSON[T any](path string, value T) error {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if old, _ := os.ReadFile(path); bytes.Equal(old, data) {
		return nil
	}
	if err := durable.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(path, data, 0o600)
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

package gitdir

import (
	"path/filepath"
	"slices"
	"strings"
)

// A Config is a list of git's settings. Later ones override earlier ones.
type Config []Setting

// A Setting is one value of a key such as "remote.origin.url". The key's first
// and last parts are in lower case.
type Setting struct{ Key, Value string }

// Config returns the repository's own settings. Includes are not followed.
func (r Repo) Config() Config {
	if r.Common == "" {
		return nil
	}
	return ReadConfig(filepath.Join(r.Common, "config"))
}

// ReadConfig reads a file in git's configuration format, skipping whatever it
// cannot understand. A missing file has no settings.
func ReadConfig(path string) Config {
	return parseConfig(read(path))
}

// With returns c with one more setting, as "git -c key=value" would add.
func (c Config) With(key, value string) Config {
	first, last := strings.Index(key, "."), strings.LastIndex(key, ".")
	if first >= 0 {
		key = strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:])
	}
	return append(c, Setting{key, value})
}

// Without returns a copy of c in which key is not set.
func (c Config) Without(key string) Config {
	return slices.DeleteFunc(slices.Clone(c), func(s Setting) bool { return s.Key == key })
}

// Get returns the value of key that is in force, or "".
func (c Config) Get(key string) string {
	for _, setting := range slices.Backward(c) {
		if setting.Key == key {
			return setting.Value
		}
	}
	return ""
}

// All returns every value of key, in order.
func (c Config) All(key string) []string {
	var values []string
	for _, s := range c {
		if s.Key == key {
			values = append(values, s.Value)
		}
	}
	return values
}

// RemoteURL returns the address that the named remote is fetched from, or "".
func (c Config) RemoteURL(name string) string {
	url, _ := c.rewrite(c.Get("remote."+name+".url"), ".insteadof")
	return url
}

// PushURLs returns the addresses that a push to remote goes to. A remote that
// is not configured is itself the address.
func (c Config) PushURLs(remote string) []string {
	urls := c.All("remote." + remote + ".pushurl")
	explicit := len(urls) > 0
	if !explicit {
		urls = c.All("remote." + remote + ".url")
	}
	if len(urls) == 0 {
		urls = []string{remote}
	}
	for i, url := range urls {
		if pushed, ok := c.rewrite(url, ".pushinsteadof"); ok && !explicit {
			urls[i] = pushed
		} else {
			urls[i], _ = c.rewrite(url, ".insteadof")
		}
	}
	return urls
}

// rewrite applies the longest matching url.<base>.insteadOf rule.
func (c Config) rewrite(url, suffix string) (string, bool) {
	var best Setting
	for _, s := range c {
		if strings.HasPrefix(s.Key, "url.") && strings.HasSuffix(s.Key, suffix) &&
			len(s.Value) > len(best.Value) && strings.HasPrefix(url, s.Value) {
			best = s
		}
	}
	base := strings.TrimPrefix(strings.TrimSuffix(best.Key, suffix), "url.")
	return base + url[len(best.Value):], best.Value != ""
}

func parseConfig(text string) Config {
	var config Config
	var section string
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\\\n", "")
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			section, line = parseSection(header)
		}
		if line == "" || line[0] == '#' || line[0] == ';' || section == "" {
			continue
		}
		name, value, ok := strings.Cut(line, "=")
		if !ok {
			value = "true"
		}
		config = append(config, Setting{section + "." + strings.ToLower(strings.TrimSpace(name)), parseValue(value)})
	}
	return config
}

// maxSection bounds a section's name, which is copied into each of its keys.
const maxSection = 1024

// parseSection splits `remote "origin"] rest` into "remote.origin" and "rest".
func parseSection(header string) (section, rest string) {
	if name, quoted, ok := strings.Cut(header, `"`); ok && !strings.Contains(name, "]") {
		var sub string
		sub, rest, _ = strings.Cut(quoted, `"]`)
		section = strings.ToLower(strings.TrimSpace(name)) + "." + sub
	} else {
		section, rest, _ = strings.Cut(header, "]")
		section = strings.ToLower(strings.TrimSpace(section))
	}
	if len(section) > maxSection {
		return "", ""
	}
	return section, strings.TrimSpace(rest)
}

func parseValue(raw string) string {
	var value strings.Builder
	quoted := false
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(raw):
			i++
			if at := strings.IndexByte("nt", raw[i]); at >= 0 {
				value.WriteByte("\n\t"[at])
			} else {
				value.WriteByte(raw[i])
			}
		case !quoted && (c == '#' || c == ';'):
			return strings.TrimSpace(value.String())
		default:
			value.WriteByte(c)
		}
	}
	return strings.TrimSpace(value.String())
}

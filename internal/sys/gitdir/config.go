package gitdir

import (
	"slices"
	"strconv"
	"strings"
)

// A Config is a list of git's settings. Later ones override earlier ones.
type Config []Setting

// A Setting is one value of a key such as "remote.origin.url". The key's first
// and last parts are in lower case.
type Setting struct{ Key, Value string }

// Key returns a key as a [Setting] spells it.
func Key(key string) string {
	first, last := strings.Index(key, "."), strings.LastIndex(key, ".")
	if first < 0 {
		return key
	}
	return strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:])
}

// With returns a copy of c with one more value for key.
func (c Config) With(key, value string) Config {
	return append(slices.Clip(c), Setting{Key(key), value})
}

// Without returns a copy of c in which key is not set.
func (c Config) Without(key string) Config {
	key = Key(key)
	return slices.DeleteFunc(slices.Clone(c), func(s Setting) bool { return s.Key == key })
}

// Renamed returns a copy of c in which a section such as "remote.origin" has
// another name, or is gone if that name is empty.
func (c Config) Renamed(from, to string) (renamed Config) {
	for _, s := range c {
		if name, ok := strings.CutPrefix(s.Key, Key(from+".")); !ok || strings.Contains(name, ".") {
			renamed = append(renamed, s)
		} else if to != "" {
			renamed = append(renamed, Setting{Key(to + "." + name), s.Value})
		}
	}
	return renamed
}

// Bool returns the value of a key that is true or false, or else unset.
func (c Config) Bool(key string, unset bool) bool {
	if values := c.All(key); len(values) > 0 {
		return isTrue(values[len(values)-1])
	}
	return unset
}

func isTrue(value string) bool {
	if n, err := strconv.ParseInt(strings.TrimRight(value, "kmgKMG"), 0, 64); err == nil {
		return n != 0
	}
	return !slices.Contains([]string{"", "false", "no", "off"}, strings.ToLower(value))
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

// Alias returns what an alias stands for, or "". Only in a section of its own does
// the letter case of its name count.
func (c Config) Alias(name string) string {
	keys := []string{"alias." + strings.ToLower(name), "alias.." + strings.ToLower(name), "alias." + name + ".command"}
	for _, setting := range slices.Backward(c) {
		if slices.Contains(keys, setting.Key) {
			return setting.Value
		}
	}
	return ""
}

// Remotes returns the names of the remotes, sorted.
func (c Config) Remotes() (names []string) {
	for _, s := range c {
		if name, ok := subsection(s.Key, "remote", "url"); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// subsection returns the middle of a key that has the given first and last parts.
func subsection(key, first, last string) (string, bool) {
	rest, ok := strings.CutPrefix(key, first+".")
	if !ok {
		return "", false
	}
	return strings.CutSuffix(rest, "."+last)
}

// urls returns the addresses of a key, where an empty one clears those before it.
func (c Config) urls(key string) (urls []string) {
	for _, url := range c.All(key) {
		if urls = append(urls, url); url == "" {
			urls = nil
		}
	}
	return urls
}

// RemoteURL returns the address that the named remote is fetched from, or "".
func (c Config) RemoteURL(name string) string {
	if urls := c.urls("remote." + name + ".url"); len(urls) > 0 {
		return c.Rewritten(urls[0])
	}
	return ""
}

// Rewritten returns the address that git fetches from when it is given url.
func (c Config) Rewritten(url string) string {
	url, _ = c.rewrite(url, ".insteadof")
	return url
}

// PushURLs returns the addresses that a push to remote goes to. A remote that
// is not configured is itself the address.
func (c Config) PushURLs(remote string) []string {
	urls := c.urls("remote." + remote + ".pushurl")
	explicit := len(urls) > 0
	if !explicit {
		urls = c.urls("remote." + remote + ".url")
	}
	if len(urls) == 0 {
		urls = []string{remote}
	}
	for i, url := range urls {
		if pushed, ok := c.rewrite(url, ".pushinsteadof"); ok && !explicit {
			urls[i] = pushed
		} else {
			urls[i] = c.Rewritten(url)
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

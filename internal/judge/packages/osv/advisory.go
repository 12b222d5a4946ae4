// Package osv builds the index of malicious packages from advisories in the OSV format.
package osv

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// An advisory is the part of an OSV record that the index needs.
type advisory struct {
	ID        string     `json:"id"`
	Modified  time.Time  `json:"modified"`
	Published time.Time  `json:"published"`
	Withdrawn string     `json:"withdrawn"`
	Affected  []affected `json:"affected"`
	Database  struct {
		Weaknesses []string `json:"cwe_ids"`
	} `json:"database_specific"`
}

type affected struct {
	Package struct {
		Ecosystem packages.Ecosystem `json:"ecosystem"`
		Name      string             `json:"name"`
	} `json:"package"`
	Versions []string `json:"versions"`
	Ranges   []struct {
		Type   string         `json:"type"`
		Events packages.Range `json:"events"`
	} `json:"ranges"`
	Database struct {
		Categories []string `json:"categories"`
	} `json:"database_specific"`
}

// isMalicious tells malware from a mere flaw, as each database marks it: OpenSSF's
// by the id, GitHub's by the weakness "embedded malicious code", and RustSec by a category.
func (a *advisory) isMalicious(entry affected) bool {
	return strings.HasPrefix(a.ID, "MAL-") || slices.Contains(a.Database.Weaknesses, "CWE-506") || slices.Contains(entry.Database.Categories, "malicious")
}

func (a *advisory) listing(entry affected) packages.Listing {
	listing := packages.Listing{Advisory: a.ID, Versions: entry.Versions, Published: cmp.Or(a.Published, a.Modified)}
	for _, r := range entry.Ranges {
		switch {
		case r.Type == "GIT": // its bounds are commits
		case r.Events.IsAll():
			return packages.Listing{Advisory: a.ID, All: true}
		default:
			listing.Ranges = append(listing.Ranges, r.Events)
		}
	}
	return listing
}

// A collection keeps the latest revision of each advisory, so that an old copy
// of one cannot outlast its withdrawal.
type collection struct {
	revisions map[string]revision
	// newest is when any advisory was last modified.
	newest time.Time
	// progress is told how many have been read. An error from it ends the reading.
	progress func(read int) error
}

type revision struct {
	modified time.Time
	listed   []listed
}

type listed struct {
	packages.Package
	packages.Listing
}

// read takes in JSON: one advisory, several in a row, or an array of them.
func (c *collection) read(r io.Reader) error {
	decoder := jsontext.NewDecoder(textfile.NewReader(r), jsontext.AllowInvalidUTF8(true))
	for {
		var err error
		if kind := decoder.PeekKind(); kind == '[' || kind == ']' {
			_, err = decoder.ReadToken()
		} else {
			var a advisory
			if err = json.UnmarshalDecode(decoder, &a); err == nil {
				err = c.add(&a)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *collection) add(a *advisory) error {
	if earlier, met := c.revisions[a.ID]; a.ID == "" || met && earlier.modified.After(a.Modified) {
		return nil
	}
	latest := revision{modified: a.Modified}
	for _, entry := range a.Affected {
		p := packages.Package{Ecosystem: entry.Package.Ecosystem, Name: entry.Package.Name}
		// No package has such a name, and it would break a line of the index.
		named := p.Name != "" && !strings.ContainsAny(p.Name, "\t\n")
		if a.Withdrawn == "" && named && slices.Contains(packages.Ecosystems, p.Ecosystem) && a.isMalicious(entry) {
			latest.listed = append(latest.listed, listed{p, a.listing(entry)})
		}
	}
	if c.revisions[a.ID] = latest; a.Modified.After(c.newest) {
		c.newest = a.Modified
	}
	return c.progress(len(c.revisions))
}

// listings returns them by the key of their package, and counts the packages of each ecosystem.
func (c *collection) listings() (map[string][]packages.Listing, map[string]int) {
	listings, counts := map[string][]packages.Listing{}, map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(c.revisions)) {
		for _, l := range c.revisions[id].listed {
			key := l.Key()
			if len(listings[key]) == 0 {
				counts[string(l.Ecosystem)]++
			}
			listings[key] = append(listings[key], l.Listing)
		}
	}
	return listings, counts
}

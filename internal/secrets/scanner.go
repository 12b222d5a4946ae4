// Package secrets puts the vault to use. In the daemon, a [Scanner] recognises
// known secrets in calls and results, and a [Keeper] hands values out and records
// it. A [Client] is the command line's side.
package secrets

import (
	"bytes"
	"slices"
	"sync"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/vault"
)

// A Scanner recognises the vault's values, the decoys', and the secrets that a session
// has seen, by the fingerprints in the log. It needs neither the vault nor its key.
type Scanner struct {
	// IsLocked answers for [Scanner.Locked]. Without it nothing is locked.
	IsLocked func() bool

	log  book.Log
	keys *vault.Fingerprinter

	mu sync.Mutex
	// catalogues holds one for each session that has seen a secret, and under ""
	// one for all the others.
	catalogues map[string]*catalogue
}

// maxCatalogues bounds a cache whose entries take microseconds to make again.
const maxCatalogues = 32

// NewScanner returns a Scanner that follows log.
func NewScanner(log book.Log, key signer.DigestKey) *Scanner {
	return &Scanner{log: log, keys: vault.NewFingerprinter(key), catalogues: map[string]*catalogue{}}
}

// Locked reports whether a use of the vault would fail for want of its key.
func (s *Scanner) Locked() bool { return s.IsLocked != nil && s.IsLocked() }

// A catalogue is what one session is scanned for. It never changes.
type catalogue struct {
	index *vault.Index
	// leaks says what each of the index's numbers stands for.
	leaks []events.Leak

	stored []events.VaultPut
	decoys projections.Decoys
	seen   []projections.Secret
}

// catalogue returns nil when there is nothing to look for.
func (s *Scanner) catalogue(session string) (c *catalogue) {
	s.log.Read(func(state *projections.State) {
		stored, decoys := state.Vault.Prints, state.Decoys
		var seen []projections.Secret
		if session != "" { // looking for one that is not there is not free
			if known := state.Session(session); known != nil {
				seen = known.Secrets
			}
		}
		if len(stored)+len(decoys)+len(seen) == 0 {
			return
		}
		if len(seen) == 0 {
			session = ""
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if c = s.catalogues[session]; c != nil && c.isOf(stored, decoys, seen) {
			return
		}
		if len(s.catalogues) >= maxCatalogues {
			clear(s.catalogues)
		}
		c = s.newCatalogue(stored, decoys, seen)
		s.catalogues[session] = c
	})
	return c
}

// isOf compares every print, since a commit that fails takes some back.
func (c *catalogue) isOf(stored []events.VaultPut, decoys projections.Decoys, seen []projections.Secret) bool {
	return slices.EqualFunc(c.stored, stored, func(a, b events.VaultPut) bool { return a.Ref == b.Ref && bytes.Equal(a.Print, b.Print) }) &&
		slices.EqualFunc(c.decoys, decoys, func(a, b projections.Decoy) bool {
			return a.Path == b.Path && slices.EqualFunc(a.Prints, b.Prints, slices.Equal)
		}) &&
		slices.EqualFunc(c.seen, seen, func(a, b projections.Secret) bool { return a.Seq == b.Seq && bytes.Equal(a.Print, b.Print) })
}

// newCatalogue lists each value once: under its latest name in the vault, or
// as a decoy's, or else as a secret that was seen.
func (s *Scanner) newCatalogue(stored []events.VaultPut, decoys projections.Decoys, seen []projections.Secret) *catalogue {
	c := &catalogue{index: s.keys.NewIndex(), stored: slices.Clone(stored), decoys: slices.Clone(decoys), seen: slices.Clone(seen)}
	listed := map[string]bool{}
	add := func(fingerprint events.Fingerprint, leak events.Leak) {
		if !listed[string(fingerprint)] {
			listed[string(fingerprint)] = true
			c.index.Add(len(c.leaks), fingerprint)
			c.leaks = append(c.leaks, leak)
		}
	}
	for _, put := range slices.Backward(stored) {
		add(put.Print, events.Leak{Ref: put.Ref})
	}
	for _, decoy := range decoys {
		for _, fingerprint := range decoy.Prints {
			add(fingerprint, events.Leak{Decoy: decoy.Path})
		}
	}
	for _, secret := range seen {
		add(secret.Print, events.Leak{Seen: secret.Seq, Kind: secret.Kind, Issuers: secret.Issuers})
	}
	return c
}

func (c *catalogue) label(id int) string {
	if ref := c.leaks[id].Ref; ref != "" {
		return ref
	}
	return redact.Mark
}

// Mask returns text with references in place of the vault's values, and without
// the decoys' or the secrets that session has seen. With no session it leaves a
// decoy's as they are: such text is for an agent, and a mask would give them away.
func (s *Scanner) Mask(session, text string) string {
	if len(text) < vault.MinLength {
		return text
	}
	c := s.catalogue(session)
	if c == nil {
		return text
	}
	data := []byte(text)
	matches := c.index.Find(data)
	if session == "" {
		matches = slices.DeleteFunc(matches, func(m vault.Match) bool { return c.leaks[m.ID].Decoy != "" })
	}
	if len(matches) == 0 {
		return text
	}
	return string(vault.Replace(data, matches, c.label))
}

// Decoys returns the paths of those whose values a result shows.
func (s *Scanner) Decoys(output string) (paths []string) {
	c := s.catalogue("")
	if c == nil || len(c.decoys) == 0 {
		return nil
	}
	for _, match := range c.index.Find([]byte(output)) {
		if path := c.leaks[match.ID].Decoy; path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// maxSeen is how many fingerprints of one result are kept, so that they fit its event.
const maxSeen = 256

// Seen fingerprints the recognisable secrets in a result. more is set when there
// were too many for that.
func (s *Scanner) Seen(output string) (seen []events.SeenSecret, more bool) {
	for _, secret := range redact.Find(output) {
		value := []byte(secret.Value)
		if Untraceable(value) != "" {
			continue
		}
		if len(seen) == maxSeen {
			return seen, true
		}
		seen = append(seen, events.SeenSecret{Kind: secret.Kind, Issuers: secret.Issuers, Print: s.keys.Fingerprint(value)})
	}
	return seen, false
}

package changes

import (
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// Copies are a home's saved files, which tell what the log does not: the files
// that a folder or a discard stood for, and what they held.
type Copies struct {
	*saved.Reader
	key signer.DigestKey
}

// OpenCopies returns those of a home. The caller closes them.
func OpenCopies(dir home.Dir) (*Copies, error) {
	key, err := ledger.ReadDigestKey(string(dir))
	if err != nil {
		return nil, err
	}
	return &Copies{saved.Open(dir, key).NewReader(), key}, nil
}

// A lender is a [book.Log] of which only the state is used.
type lender struct {
	book.Log
	lend func(func(*projections.State))
}

func (l lender) Read(f func(*projections.State)) { l.lend(f) }

// Complete makes a report that was read with c fit to show, and adds the diffs if
// asked. Unlike the log, the copies still hold secrets, which the state helps to find.
// read lends the state, only ever for a moment, so that it may hold a lock.
func (c *Copies) Complete(r *Report, read func(func(*projections.State)), diffs bool) {
	scanner := secrets.NewScanner(lender{lend: read}, c.key)
	for _, file := range r.Files {
		scrub := func(text string) string { return redact.Text(scanner.Mask(file.session, text)) }
		if diffs && !file.Folder {
			file.Diff = file.diff(c.Reader, scrub(r.Name(file)), scrub)
		}
		file.Path = scrub(file.Path)
	}
}

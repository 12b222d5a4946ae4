package packages

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// An index file is a table and then its buckets. The table has a row for each
// bucket: where it ends, as four bytes in big-endian order, and its SHA-256. A
// bucket has a line for each listing: the package's key, a tab, and JSON.
//
// The index's digest is the SHA-256 of the table. So a look-up can check all that
// it relies on, though it reads one bucket and keeps only the table in memory.
const (
	buckets   = 8192
	rowSize   = 4 + sha256.Size
	tableSize = buckets * rowSize
)

func bucketOf(key string) int { return int(crc32.ChecksumIEEE([]byte(key)) % buckets) }

// Encode returns the index file of listings, which are kept by [Package.Key].
func Encode(listings map[string][]Listing) (file []byte, digest events.Hash, err error) {
	content := make([][]byte, buckets)
	for _, key := range slices.Sorted(maps.Keys(listings)) {
		for _, listing := range listings[key] {
			line, err := json.Marshal(listing)
			if err != nil {
				return nil, digest, err
			}
			content[bucketOf(key)] = fmt.Appendf(content[bucketOf(key)], "%s\t%s\n", key, line)
		}
	}
	end := int64(tableSize)
	for _, bucket := range content {
		if end += int64(len(bucket)); end > math.MaxUint32 {
			return nil, digest, errors.New("the index would be larger than 4 GiB")
		}
		sum := sha256.Sum256(bucket)
		file = append(binary.BigEndian.AppendUint32(file, uint32(end)), sum[:]...)
	}
	digest = sha256.Sum256(file)
	return append(file, bytes.Join(content, nil)...), digest, nil
}

// A Store reads the index files in one home. It is safe for concurrent use.
type Store struct {
	// Dir is the folder that holds them, each under its digest.
	Dir string

	latest atomic.Pointer[table]
}

// NewStore returns the store in fwlog's home.
func NewStore(home string) *Store { return &Store{Dir: filepath.Join(home, "packages")} }

// Extension ends the name of an index file.
const Extension = ".index"

// Path returns where the index with a digest is kept.
func (s *Store) Path(digest events.Hash) string {
	return filepath.Join(s.Dir, digest.String()+Extension)
}

// A table has been checked against its digest.
type table struct {
	digest events.Hash
	rows   []byte
}

// The ways in which an index fails to be the one that the log names.
var (
	ErrMissing = errors.New("the index of malicious packages is missing")
	ErrChanged = errors.New("the index of malicious packages has been changed")
)

// An index is an open file and its table.
type index struct {
	*os.File
	*table
}

func (s *Store) open(digest events.Hash) (index, error) {
	file, _, err := regular.Open(s.Path(digest))
	if errors.Is(err, fs.ErrNotExist) {
		return index{}, ErrMissing
	} else if err != nil {
		return index{}, err
	}
	x := index{file, s.latest.Load()}
	if x.table == nil || x.digest != digest {
		rows, err := x.read(0, tableSize, digest)
		if err != nil {
			return index{}, errors.Join(err, file.Close())
		}
		x.table = &table{digest, rows}
		s.latest.Store(x.table)
	}
	return x, nil
}

// read returns a part of the file, if that has the hash that it should.
func (x index) read(start, end uint32, want events.Hash) ([]byte, error) {
	part := make([]byte, end-start)
	if _, err := x.ReadAt(part, int64(start)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if sha256.Sum256(part) != want {
		return nil, ErrChanged
	}
	return part, nil
}

func (x index) bucket(i int) ([]byte, error) {
	start, row := uint32(tableSize), x.rows[i*rowSize:]
	if i > 0 {
		start = binary.BigEndian.Uint32(x.rows[(i-1)*rowSize:])
	}
	return x.read(start, binary.BigEndian.Uint32(row), events.Hash(row[4:rowSize]))
}

// Verify checks all of an index against its digest.
func (s *Store) Verify(digest events.Hash) error {
	s.latest.Store(nil)
	x, err := s.open(digest)
	if err != nil {
		return err
	}
	defer x.Close()
	for i := 0; i < buckets && err == nil; i++ {
		_, err = x.bucket(i)
	}
	return err
}

// A Finding is an advisory that bears on a package.
type Finding struct {
	Package  Package
	Advisory string
	Verdict  Verdict
}

// Check returns what the index with a digest holds against some packages. After
// an error, the findings are those of the packages that could be looked up.
func (s *Store) Check(digest events.Hash, packages []Package, now time.Time) (findings []Finding, failure error) {
	x, err := s.open(digest)
	if err != nil {
		return nil, err
	}
	defer x.Close()
	for _, p := range packages {
		for _, p := range withModules(p) {
			listings, err := x.listings(p.Key())
			if err != nil {
				failure = err
			}
			for _, listing := range listings {
				if verdict := listing.verdict(p, now); verdict != Unaffected {
					findings = append(findings, Finding{p, listing.Advisory, verdict})
				}
			}
		}
	}
	return findings, failure
}

// Advisories returns a look-up in the index with a digest, or nil for the zero digest.
func (s *Store) Advisories(digest events.Hash, now time.Time) func([]Package) ([]Finding, error) {
	if digest == (events.Hash{}) {
		return nil
	}
	return func(all []Package) ([]Finding, error) {
		findings, err := s.Check(digest, all, now)
		if err != nil {
			err = fmt.Errorf("%w; the person can mend that with 'fwlog packages update'", err)
		}
		return findings, err
	}
}

// withModules returns p, and for a Go package each module that it may lie in.
func withModules(p Package) []Package {
	all := []Package{p}
	for p.Ecosystem == Go && len(path.Dir(p.Name)) > 1 {
		p.Name = path.Dir(p.Name)
		all = append(all, p)
	}
	return all
}

func (x index) listings(key string) (listings []Listing, err error) {
	bucket, err := x.bucket(bucketOf(key))
	if err != nil {
		return nil, err
	}
	prefix := []byte(key + "\t")
	for line := range bytes.Lines(bucket) {
		if text, found := bytes.CutPrefix(line, prefix); found {
			var listing Listing
			if err := json.Unmarshal(text, &listing); err != nil {
				return nil, err
			}
			listings = append(listings, listing)
		}
	}
	return listings, nil
}

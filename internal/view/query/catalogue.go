package query

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/version"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
)

// CardEvents is how many events one card of a catalogue stands for.
const CardEvents = 4096

// A Catalogued log is a home's, with the cards in its cache. Each lists the values that
// occur in one run of events, so that a search can pass over the runs that cannot match.
//
// A card is named after the log's root at the end of its run, and begins with a digest
// under the home's key. Where there is none, or it was changed, the events are read.
type Catalogued struct {
	*ledger.Reader
	Home home.Dir
}

// OpenHome is [store.OpenLog] for a log that is to be searched.
func OpenHome(dir home.Dir) (Catalogued, error) {
	log, err := store.OpenLog(dir)
	return Catalogued{log, dir}, err
}

// A card describes the events of one run.
type card struct {
	// Values are those that occur, but for words, which would be most of the log.
	Values map[field][]string `json:"values"`
	// Earliest and Latest bound the events' times.
	Earliest time.Time `json:"earliest"`
	Latest   time.Time `json:"latest"`
	// Answers are the earlier runs with a call whose fate is told here. AnswersAny is
	// set if an erasure has left that unknown.
	Answers    []uint64 `json:"answers"`
	AnswersAny bool     `json:"answers_any"`
}

func catalogueDir(dir home.Dir) string { return filepath.Join(dir.Cache(), "catalogue") }

// RemoveCatalogue deletes a home's cards, for good.
func RemoveCatalogue(dir home.Dir) error {
	if err := os.RemoveAll(catalogueDir(dir)); err != nil {
		return err
	}
	if err := durable.SyncDir(dir.Cache()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// run returns the events of a card, which begin no earlier than the cut.
func (c Catalogued) run(number uint64) Span {
	return Span{max(number*CardEvents, c.Pruned()), (number + 1) * CardEvents}
}

// cardName includes the release, since another may find other values in the same events.
func (c Catalogued) cardName(key signer.DigestKey, run Span) (string, error) {
	root, err := c.RootAt(run.To)
	return key.Sum("card name", fmt.Append(nil, version.Release, run), root[:]).String(), err
}

func cardDigest(key signer.DigestKey, name string, encoded []byte) events.Digest {
	return key.Sum("card", []byte(name), encoded)
}

// read returns the encoding of the card with a name, or nil if that is missing or was changed.
func (c Catalogued) read(key signer.DigestKey, name string) []byte {
	const digestSize = len(events.Digest{})
	file, _ := os.ReadFile(filepath.Join(catalogueDir(c.Home), name))
	if len(file) < digestSize || events.Digest(file) != cardDigest(key, name, file[digestSize:]) {
		return nil
	}
	return file[digestSize:]
}

// load returns a card, or nil.
func (c Catalogued) load(key signer.DigestKey, number uint64) *card {
	name, err := c.cardName(key, c.run(number))
	found := new(card)
	if err != nil || json.Unmarshal(c.read(key, name), found) != nil {
		return nil
	}
	return found
}

// UpdateCatalogue writes the cards that are missing or changed, and deletes all that describe
// no part of the log. It holds pen from reading a card's events until the card is written.
func UpdateCatalogue(ctx context.Context, dir home.Dir, pen sync.Locker) error {
	c, err := OpenHome(dir)
	if err != nil {
		return err
	}
	key, err := ledger.ReadDigestKey(string(dir))
	if err != nil {
		return err
	}
	missing := make(map[string]Span)
	for number := c.Pruned() / CardEvents; number < c.Head().Size/CardEvents; number++ {
		name, err := c.cardName(key, c.run(number))
		if err != nil {
			return err
		}
		missing[name] = c.run(number)
	}
	entries, _ := os.ReadDir(catalogueDir(c.Home)) // a short log has none
	for _, entry := range entries {
		if _, wanted := missing[entry.Name()]; !wanted {
			err = errors.Join(err, os.Remove(filepath.Join(catalogueDir(c.Home), entry.Name())))
		} else if ctx.Err() != nil || c.read(key, entry.Name()) != nil {
			delete(missing, entry.Name())
		}
	}
	for name, run := range missing {
		if err != nil {
			break
		}
		pen.Lock()
		err = errors.Join(c.write(key, name, run), ctx.Err())
		pen.Unlock()
	}
	return err
}

func (c Catalogued) write(key signer.DigestKey, name string, run Span) error {
	described, err := describeRun(c, run)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(described)
	if err != nil {
		return err
	}
	// Not the home itself, which may just have been deleted. The write says what is wrong.
	_, _ = os.Mkdir(c.Home.Cache(), 0o700), os.Mkdir(catalogueDir(c.Home), 0o700)
	digest := cardDigest(key, name, encoded)
	return durable.WriteFile(filepath.Join(catalogueDir(c.Home), name), append(digest[:], encoded...), 0o600)
}

func describeRun(src Source, run Span) (card, error) {
	var (
		c       = card{Values: make(map[field][]string)}
		values  [fields]map[string]bool
		answers = make(map[uint64]bool)
	)
	for record, err := range src.Records(run.From, run.To) {
		var e events.Event
		if err == nil {
			e, err = record.Decode()
		}
		if err != nil {
			return card{}, err
		}
		eachValue(e, func(f field, found ...string) {
			if values[f] == nil {
				values[f] = make(map[string]bool)
			}
			for _, value := range found {
				values[f][value] = true
			}
		})
		if e.Seq == run.From || e.Time.Before(c.Earliest) {
			c.Earliest = e.Time
		}
		if e.Seq == run.From || e.Time.After(c.Latest) {
			c.Latest = e.Time
		}
		switch d := e.Detail.(type) {
		case *events.Result:
			answers[d.Decision/CardEvents] = true
		case *events.Undelivered:
			answers[d.Decision/CardEvents] = true
		default:
			c.AnswersAny = c.AnswersAny || e.Type == events.TypeResult
		}
	}
	for f, found := range values {
		c.Values[field(f)] = slices.Sorted(maps.Keys(found))
	}
	c.Answers = slices.Sorted(maps.Keys(answers))
	return c, nil
}

package secrets

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"mvdan.cc/sh/v3/syntax"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/secrets/curl"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// The limits on what is scanned of one call, which has five seconds in all.
const (
	MaxScanBytes = 64 << 20
	maxScanTime  = 2 * time.Second

	pieceSize = 1 << 20
	// maxLeaks keeps the findings within an event. The vault's values come first.
	maxLeaks = 64
)

// Leaks finds known secrets in a call and in the files that it uploads.
// unscanned is set when some of that could not be looked at.
func (s *Scanner) Leaks(session string, call effect.Call, effects []events.Effect) (leaks []events.Leak, unscanned bool) {
	switch call.Kind {
	case effect.Read, effect.List, effect.Change, effect.Bookkeeping:
		return nil, false
	}
	c := s.catalogue(session)
	if c == nil {
		return nil, false
	}
	scan := scan{catalogue: c, found: map[int]bool{}, bytesLeft: MaxScanBytes, deadline: time.Now().Add(maxScanTime)}
	var err error
	for _, text := range texts(call, effects) {
		err = errors.Join(err, scan.read(strings.NewReader(text), int64(len(text))))
	}
	for _, e := range effects {
		if e.Kind == events.EffectRead && e.Has(events.TraitUpload) {
			err = errors.Join(err, scan.upload(e))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(scan.found)) {
		leaks = append(leaks, c.leaks[id])
	}
	return leaks[:min(len(leaks), maxLeaks)], err != nil || len(leaks) > maxLeaks
}

// texts returns all that a call spells out.
func texts(call effect.Call, effects []events.Effect) []string {
	if call.Kind != effect.Shell {
		return append([]string{unquoted(call.Input), call.Query}, call.URLs...)
	}
	// The effects have simple variables filled in.
	var resolved []string
	for _, e := range effects {
		resolved = append(append(resolved, e.Host), e.Args...)
	}
	all := []string{call.Command, strings.Join(resolved, " ")}
	sends := func(e events.Effect) bool { return e.Kind == events.EffectSend || e.Kind == events.EffectFetch }
	if slices.ContainsFunc(effects, sends) {
		all = append(all, joinedWords(call.Command))
	}
	return all
}

// unquoted returns a tool's input without the escapes of the payload, which would
// use up one of the layers that a scan sees through.
func unquoted(input []byte) string {
	var text strings.Builder
	tokens := jsontext.NewDecoder(bytes.NewBuffer(input), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := tokens.ReadToken()
		if errors.Is(err, io.EOF) {
			return text.String()
		} else if err != nil {
			return string(input)
		}
		text.WriteString(token.String())
		text.WriteByte('\n')
	}
}

// joinedWords returns the words that the shell puts together from quoted parts.
func joinedWords(command string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return ""
	}
	var words []string
	syntax.Walk(file, func(node syntax.Node) bool {
		if word, ok := node.(*syntax.Word); ok && len(word.Parts) > 1 {
			words = append(words, curl.ReadWord(word).Text)
		}
		return true
	})
	return strings.Join(words, " ")
}

var errUnscanned = errors.New("too much to scan in time")

type scan struct {
	*catalogue
	found     map[int]bool
	bytesLeft int64
	deadline  time.Time
}

// upload scans a file, or every file in a folder.
func (s *scan) upload(e events.Effect) error {
	if e.Has(events.TraitUnresolved) {
		return errUnscanned
	}
	return filepath.WalkDir(e.Path, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case time.Now().After(s.deadline):
			return errUnscanned
		case entry.IsDir(), filepath.Dir(path) == e.Path && matchesAny(e.Excluded, entry.Name()):
			return nil
		}
		return s.file(path)
	})
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // a bad pattern leaves nothing out
		return matches
	})
}

func (s *scan) file(path string) error {
	// Opening a pipe or a device could wait, or take what was meant for another.
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && info.IsDir():
		return nil
	case err != nil, !info.Mode().IsRegular():
		return errUnscanned
	}
	file, _, err := regular.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.read(file, info.Size())
}

// read scans size bytes, in pieces that overlap.
func (s *scan) read(source io.ReaderAt, size int64) error {
	if size > s.bytesLeft {
		return errUnscanned
	}
	s.bytesLeft -= size
	piece := make([]byte, min(size, int64(pieceSize+s.index.Reach())))
	for offset := int64(0); offset < size; offset += pieceSize {
		if time.Now().After(s.deadline) {
			return errUnscanned
		}
		n, err := source.ReadAt(piece, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		for _, match := range s.index.Find(piece[:n]) {
			s.found[match.ID] = true
		}
	}
	return nil
}

package verify

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/signer"
)

// maxAnchors is about two years of a head a minute.
const maxAnchors = 1_000_000

// An Anchor is a head that was kept apart from the log.
type Anchor struct {
	Head signer.Head
	// Source names the head in a message, as in "the head in anchors.txt".
	Source string
}

// ReadAnchors reads signed heads, one after another, from the file called name.
// It passes over empty lines, # comments and cosignatures, and reads the
// encodings that [Bundle] does. The signatures are for a [Checker] to check.
func ReadAnchors(r io.Reader, name string) ([]Anchor, error) {
	var (
		anchors []Anchor
		body    []string // the lines of a head that has yet to reach its signature
		first   int      // the number of body's first line
	)
	notAHead := func(line int) error {
		return fmt.Errorf("line %d of %s does not begin a whole signed head, as 'fwlog log head' prints one", line, name)
	}
	lines, number := bufio.NewScanner(bundle.Text(r)), 1
	for ; lines.Scan(); number++ {
		line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), textfile.Mark))
		signature := strings.HasPrefix(line, signatureMark)
		switch {
		case line == "", line[0] == '#', signature && len(body) == 0 && len(anchors) > 0:
			continue
		case len(body) == 0:
			first = number
		}
		if body = append(body, line); len(body) < headLines-1 {
			continue
		}
		head, err := signer.ParseHead(fmt.Appendf(nil, "%s\n%s\n%s\n\n%s\n", body[0], body[1], body[2], body[3]))
		if err != nil {
			return nil, notAHead(first)
		}
		if len(anchors) == maxAnchors {
			return nil, fmt.Errorf("%s holds more than %d heads; split it", name, maxAnchors)
		}
		anchors, body = append(anchors, Anchor{head, fmt.Sprintf("the head at line %d of %s", first, name)}), body[:0]
	}
	switch err := lines.Err(); {
	case err != nil:
		return nil, fmt.Errorf("line %d of %s: %w", number, name, err)
	case len(body) > 0:
		return nil, notAHead(first)
	}
	return anchors, nil
}

package judge

import (
	"crypto/sha256"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/redact"
)

// scrub removes from text every secret that can be recognised. All text that
// came from an agent passes through here on its way to the log.
func (j *Judge) scrub(session, text string) string {
	if text == "" {
		return ""
	}
	// Rules must see the text as it will be stored, or a replay could differ.
	return strings.ToValidUTF8(redact.Text(j.mask(session, text)), "\ufffd")
}

func (j *Judge) mask(session, text string) string {
	if j.config.Secrets == nil {
		return text
	}
	return j.config.Secrets.Mask(session, text)
}

// maxLabel bounds the names and paths that describe an event.
const maxLabel = 4096

// label is scrub for a name or a path.
func (j *Judge) label(session, text string) string {
	return cut(j.scrub(session, cut(text, 2*maxLabel)), maxLabel)
}

// Blob describes content without holding it.
func (j *Judge) Blob(content []byte) events.Blob {
	return j.blob(int64(len(content)), sha256.Sum256(content))
}

// textBlob is [Judge.Blob] without a copy of the whole text.
func (j *Judge) textBlob(text string) events.Blob {
	const piece = 4 << 10
	hash := sha256.New()
	for rest, buffer := text, make([]byte, min(len(text), piece)); rest != ""; {
		n := copy(buffer, rest)
		hash.Write(buffer[:n])
		rest = rest[n:]
	}
	return j.blob(int64(len(text)), [sha256.Size]byte(hash.Sum(nil)))
}

// blob keys a hash rather than the content, so that a file can be streamed.
func (j *Judge) blob(size int64, hash [sha256.Size]byte) events.Blob {
	return events.Blob{Size: size, Digest: j.config.Key.Sum("content", hash[:])}
}

package query

import (
	"io"
	"math"
)

// Text returns the very bytes that b shows, for another check of them.
func (b *Bundle) Text() io.Reader { return io.NewSectionReader(b.text, 0, math.MaxInt64) }

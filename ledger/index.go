package ledger

import (
	"encoding/binary"
	"hash/crc32"
	"os"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// A tile is a run of events whose leaves make a perfect subtree.
const (
	tileHeight = 8
	tileWidth  = 1 << tileHeight

	// A tile in the cache is its hash and a place.
	tileEntrySize = 32 + 4 + 4 + 8 + 8
)

var be = binary.BigEndian

// An index holds the tree above the tiles, and where each tile is stored. That
// is about 100 bytes for 256 events, and takes the reading of any event, and any
// proof, down to reading a tile or two.
//
// Nothing in it is trusted: its root is held against the signed head, and each
// tile that is read against its hash. It only ever appends, so a copy is a
// snapshot.
type index struct {
	// cut is where the stored commits begin.
	cut cut
	// levels[n] are the hashes of the subtrees over 2ⁿ tiles.
	levels [64 - tileHeight][]events.Hash
	// ends are the commits that hold each tile's last event.
	ends []place
	// open are the hashes of the leaves after the last tile.
	open []events.Hash
	// next is where reading carries on.
	next place
}

// newIndex returns the index of the events before a cut.
func (h home) newIndex(c cut) (index, error) {
	x := index{cut: c, next: c.start}
	return x, h.addPruned(&x)
}

// addPruned takes in the pruned events that x lacks. Reading them starts at the cut.
func (h home) addPruned(x *index) error {
	for hash := range h.prunedHashes(x.size(), x.cut.Before) {
		x.addLeaf(hash, x.cut.start)
	}
	if x.size() < x.cut.Before {
		return errMismatch
	}
	return nil
}

func (x *index) tiles() uint64 { return uint64(len(x.ends)) }
func (x *index) size() uint64  { return x.tiles()*tileWidth + uint64(len(x.open)) }

// start returns a commit at or before the first event of a tile.
func (x *index) start(tile uint64) place {
	if tile == 0 {
		return x.cut.start
	}
	return x.ends[tile-1]
}

// add takes in the events of c that are new.
func (x *index) add(c stored) {
	for i, r := range c.Records {
		if c.first+uint64(i) == x.size() {
			x.addLeaf(r.LeafHash(), c.place)
		}
	}
	x.next = c.next
}

func (x *index) addLeaf(hash events.Hash, in place) {
	if x.open = append(x.open, hash); len(x.open) == tileWidth {
		x.addTile(subtreeHash(x.open), in)
		x.open = make([]events.Hash, 0, tileWidth)
	}
}

func (x *index) addTile(hash events.Hash, end place) {
	x.ends = append(x.ends, end)
	for n := 0; ; n++ {
		x.levels[n] = append(x.levels[n], hash)
		level := x.levels[n]
		if len(level)%2 == 1 {
			return
		}
		hash = signer.HashChildren(level[len(level)-2], hash)
	}
}

// subtreeHash returns the root over leaves, whose number is a power of two.
func subtreeHash(leaves []events.Hash) events.Hash {
	if len(leaves) == 1 {
		return leaves[0]
	}
	half := len(leaves) / 2
	return signer.HashChildren(subtreeHash(leaves[:half]), subtreeHash(leaves[half:]))
}

// loadIndex returns the tiles in the cache, as far as there are any.
func (h home) loadIndex(c cut) (index, error) {
	x := index{cut: c, next: c.start}
	data, _ := os.ReadFile(h.path(cacheDir, tilesFile)) // without it, all is read again
	tiles := len(data) / tileEntrySize
	x.ends = make([]place, 0, tiles+1)
	for n := 0; tiles>>n > 0; n++ {
		x.levels[n] = make([]events.Hash, 0, tiles>>n+1)
	}
	for ; len(data) >= tileEntrySize; data = data[tileEntrySize:] {
		at := embeddednats.Position{Block: be.Uint32(data[32:]), Offset: int64(be.Uint32(data[36:])), Seq: be.Uint64(data[40:])}
		if x.next = (place{at, be.Uint64(data[48:])}); x.next.first < c.Before {
			return h.newIndex(c) // the cache is from before the last prune
		}
		x.addTile(events.Hash(data), x.next)
	}
	return x, h.addPruned(&x)
}

func (x *index) encode(from, to uint64) []byte {
	data := make([]byte, 0, (to-from)*tileEntrySize)
	for tile := from; tile < to; tile++ {
		end := x.ends[tile]
		data = append(data, x.levels[0][tile][:]...)
		data = be.AppendUint32(be.AppendUint32(data, end.at.Block), uint32(end.at.Offset))
		data = be.AppendUint64(be.AppendUint64(data, end.at.Seq), end.first)
	}
	return data
}

// checksum stands for the whole tiles among the first size events.
func (x *index) checksum(size uint64) (sum uint32) {
	const atOnce = 1024 // all at once would be megabytes
	for from, to := uint64(0), size/tileWidth; from < to; from += atOnce {
		sum = crc32.Update(sum, crc32.IEEETable, x.encode(from, min(from+atOnce, to)))
	}
	return sum
}

// saveIndex writes the tiles from one on to the cache, or all of them if the
// file does not end there. A failure only costs readers time.
func (h home) saveIndex(x *index, from uint64) {
	path := h.path(cacheDir, tilesFile)
	flags := os.O_APPEND
	if from == 0 || stampOf(path).Size != int64(from)*tileEntrySize {
		from, flags = 0, os.O_TRUNC
	}
	_ = os.Mkdir(h.path(cacheDir), dirMode)
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, fileMode); err == nil {
		_, _ = f.Write(x.encode(from, x.tiles()))
		f.Close()
	}
}

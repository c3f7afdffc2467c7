package tokenizer

import (
	"hash/maphash"
	"slices"
	"sync"
)

const (
	// pieceSize is the least that a Cache remembers at a time, and so about how much old text is tokenized
	// again when a text grows.
	pieceSize = 1024

	maxShards     = 64
	minShardBytes = 4 << 20
	entryOverhead = 96 // an entry's share of a map that has just doubled
)

// A Cache tokenizes texts that start as earlier ones did, such as the turns of a chat, at the cost of
// hashing the old part and tokenizing the new. It is safe for concurrent use, and holds no text.
//
// A piece ends at the first safe cut after pieceSize bytes, so a longer text is cut where its beginning was.
type Cache struct {
	tokenizer *Tokenizer
	pieceSize int
	seed      maphash.Seed
	shards    []shard
}

// NewCache returns a cache that takes up to about maxBytes. A token takes a little over four.
func (t *Tokenizer) NewCache(maxBytes int) *Cache {
	shards := make([]shard, min(max(maxBytes/minShardBytes, 1), maxShards))
	for i := range shards {
		shards[i].limit = maxBytes / len(shards) / 2
	}
	return &Cache{tokenizer: t, pieceSize: pieceSize, seed: maphash.MakeSeed(), shards: shards}
}

// Append gives the same result as [Tokenizer.Append].
func (c *Cache) Append(ids []uint32, text string) ([]uint32, error) {
	start := len(ids)
	for at := textStart; text != ""; at = inside {
		n := c.tokenizer.nextCut(text, c.pieceSize)
		var err error
		if ids, err = c.appendPiece(ids, text[:n], at); err != nil {
			return ids[:start], err
		}
		text = text[n:]
	}
	return ids, nil
}

func (c *Cache) appendPiece(ids []uint32, piece string, at position) ([]uint32, error) {
	if len(piece) < c.pieceSize { // the end of a text, which its next turn will not share
		return c.tokenizer.append(ids, piece, at)
	}
	key := pieceKey{maphash.String(c.seed, piece), uint32(len(piece)), uint32(at)}
	shard := &c.shards[key.hash%uint64(len(c.shards))]
	if known, ok := shard.get(key); ok {
		return append(ids, known...), nil
	}
	start := len(ids)
	ids, err := c.tokenizer.append(ids, piece, at)
	if err == nil {
		shard.put(key, slices.Clone(ids[start:]))
	}
	return ids, err
}

type pieceKey struct {
	hash     uint64
	size, at uint32
}

// A shard keeps two generations of pieces. When the young one is full the old one is dropped, and with
// it whatever was not used in the meantime.
type shard struct {
	mu          sync.Mutex
	young, old  map[pieceKey][]uint32
	size, limit int      // of young
	_           [24]byte // to a cache line
}

func (s *shard) get(key pieceKey) (ids []uint32, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ids, ok = s.young[key]; ok {
		return ids, true
	}
	if ids, ok = s.old[key]; ok {
		s.add(key, ids)
	}
	return ids, ok
}

func (s *shard) put(key pieceKey, ids []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(key, ids)
}

func (s *shard) add(key pieceKey, ids []uint32) {
	size := 4*cap(ids) + entryOverhead
	if size > s.limit {
		return
	}
	if s.young == nil || s.size+size > s.limit {
		s.young, s.old, s.size = make(map[pieceKey][]uint32), s.young, 0
	}
	s.young[key] = ids
	s.size += size
}

package routing

import (
	"context"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

// replicaMatch locates the matches of one replica's ranks, and names what they were made with.
type replicaMatch struct {
	cache  *ReplicaCache
	config *ExactConfig
	first  int // the index of rank 0's match in promptKeys.matches
}

// match is how much of a prompt one rank has cached. Its unit is a block of the chain, or a chunk of the sketch.
type match struct {
	chain    int // the index of the block keys of an exact match, or bySketch
	fallback string
	// present is what the cache holds now, and length what it should hold when the request's prefill begins.
	present, length int
	// below is the tokens after that length which the engine can load from its lower tiers.
	below kvcache.ByTier
	// unread is set where the engine is told not to read its cache.
	unread bool
}

const bySketch = -1

func (m match) exact() bool { return m.chain != bySketch }

func (m match) kind() string {
	if m.exact() {
		return ByExactCache
	}
	return ByPrefix
}

// matchReplica looks the prompt up in each of a replica's ranks, exactly where that is possible.
func (p *promptReader) matchReplica(ctx context.Context, e *Endpoint) {
	cache, id := e.Replica.cacheOrDefault(), e.id
	config := cache.exact.Load()
	if id >= len(p.replicas) {
		p.replicas = append(p.replicas, make([]replicaMatch, id+1-len(p.replicas))...)
	}
	p.replicas[id] = replicaMatch{cache, config, len(p.matches)}

	tokenization, fallback := p.tokenizeFor(ctx, e, cache, config)
	for _, rank := range cache.ranks {
		m := match{chain: bySketch, fallback: fallback, unread: p.request.isolationOn(e) == inference.ByNoReuse}
		blockSize := rank.index.BlockSize()
		exact := tokenization >= 0 && blockSize > 0
		if !exact || !p.tokenizations[tokenization].whole {
			p.readSketch()
			m.present = p.lookUp(rank, bySketch)
			// KV events cannot tell one image from another. Where the sketch shows that this very one was sent, it knows more.
			if exact && m.present > p.sketch.Plain {
				exact = false
				m.fallback = FallbackUnsupported
			}
		}
		if exact {
			m.chain = p.chainOf(tokenization, blockSize)
			m.present = p.lookUp(rank, m.chain)
		}
		p.matches = append(p.matches, m)
	}
}

func (p *promptKeys) lookUp(rank *rankCache, chain int) int {
	if chain == bySketch {
		return rank.sketches.Load().Match(p.sketch.Chain)
	}
	return rank.index.Match(p.chains[chain].keys)
}

// matchOn returns a rank's match for a request that is placed now. It allows for the requests ahead of
// this one, which evict some blocks and store others before its prefill begins. The caller holds the lock.
func (p *promptKeys) matchOn(e *Endpoint, rank *rankCache, now time.Time) match {
	m := match{chain: bySketch, fallback: FallbackAttesting} // The cache may be newer than the request.
	if id := e.id; id < len(p.replicas) && p.replicas[id].cache == rank.cache {
		m = p.matches[p.replicas[id].first+rank.number]
	}
	if m.unread {
		m.present = 0
		return m
	}
	if p.stale {
		m.present = p.lookUp(rank, m.chain)
	}
	m.length = m.present
	if !m.exact() {
		for _, other := range rank.starting {
			m.length = kvcache.SharedPrefix(p.sketch.Chain, other.lease.prompt.sketch.Chain, m.length)
		}
		return m
	}
	keys := p.chains[m.chain].keys
	// Requests that went by prefix have no block keys, so the forecast is told only their tokens. An unstreamed
	// one shows no first token, so the backlog bounds how many of those tokens can still be waiting.
	othersQueued := rank.peers.Queued + min(rank.unkeyed, rank.backlog.Queued(now))
	m.length = rank.forecast.Surviving(keys[:m.present], othersQueued)
	for _, other := range rank.starting {
		for _, theirs := range other.lease.prompt.chains {
			m.length = kvcache.SharedPrefix(keys, theirs.keys, m.length)
		}
	}
	if rank.index.HasLowerTier() {
		m.below = p.matchBelow(m, rank, e.Engine.Kind)
	}
	return m
}

// cachedTokens converts a length in a match's unit to tokens.
func (p *promptKeys) cachedTokens(m match, length int) int {
	if !m.exact() {
		estimate := int64(length) * prompt.ChunkTokens * int64(p.tokens) / int64(max(p.sketch.Tokens, 1))
		return min(int(estimate), p.tokens-1)
	}
	c := &p.chains[m.chain]
	if t := &p.tokenizations[c.tokenization]; t.whole {
		return kvcache.CachedTokens(length, c.blockSize, t.count)
	}
	return length * c.blockSize
}

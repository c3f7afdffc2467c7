package routing

import (
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/kvcache"
)

const (
	// cheapLoad is the highest price at which a lower tier keeps a prompt warm.
	cheapLoad = 0.6
	// sglangMinLoad is the fewest tokens that SGLang troubles to load.
	sglangMinLoad = 10
	// stepTokens is about the most that an engine prefills in one step, which requests share and whose first tokens come together.
	stepTokens = 8192
)

// prefillTurn is a leg's place among the prefills on a rank that has a lower tier.
type prefillTurn struct {
	ahead   int   // the tokens of earlier requests that were not known to be prefilled when it was sent
	beganAt int64 // when the request before it was prefilled, if it was still waiting then
	behind  int   // the tokens of later requests that may have been prefilled before its first text
}

// matchBelow returns the tokens that the lower tiers add to an exact match.
func (p *promptKeys) matchBelow(m match, rank *rankCache, engine inference.Engine) kvcache.ByTier {
	c := &p.chains[m.chain]
	keys := c.keys
	// vLLM alone loads the block of the last token too, and counts it as cached.
	if engine != inference.VLLM {
		keys = keys[:p.cachedTokens(m, len(keys))/c.blockSize]
	}
	below := rank.index.MatchBelow(keys, p.cachedTokens(m, m.length)/c.blockSize)
	for t := range below {
		below[t] *= c.blockSize
	}
	if engine == inference.SGLang && below.Sum() < sglangMinLoad {
		return kvcache.ByTier{}
	}
	return below
}

// foundTokens is the part of the prompt that a match has found in any tier, all of which the engine reports as cached.
func (p *promptKeys) foundTokens(m match) int { return p.cachedTokens(m, m.length) + m.below.Sum() }

// creditedTokens is the prefill that a match saves. A token in a lower tier saves only what loading it does not cost.
func (p *promptKeys) creditedTokens(m match, rank *rankCache) int {
	credit := p.cachedTokens(m, m.length)
	for t, tokens := range m.below {
		if tokens > 0 {
			credit += int(float64(tokens) * (1 - rank.index.Price(kvcache.Tier(t))))
		}
	}
	return credit
}

// warmBelow is how many tokens the rank can keep a cheap load away, beyond those on its GPU. It is 0 if the GPU's size is unknown.
func (rank *rankCache) warmBelow() (warm int) {
	if rank.cache.tokens == 0 || !rank.index.HasLowerTier() {
		return 0
	}
	for _, t := range []kvcache.Tier{kvcache.Host, kvcache.Storage} {
		stats := rank.index.TierStats(t)
		if stats.Tokens == 0 || rank.index.Price(t) > cheapLoad {
			continue
		}
		warm += stats.SoleTokens
		// A tier shows its size only by filling up, which it must be given the room to do.
		if t == kvcache.Host && !stats.Evicts {
			warm += rank.cache.tokens
		}
	}
	return warm
}

// passTurn tells the next request on the rank that this one no longer keeps it waiting. The caller holds the lock.
func (res *Reservation) passTurn(now time.Time) {
	res.prefillTurn.behind = min(res.rank.backlog.addedSince(res.ticket), stepTokens)
	next := res.later
	for next != nil && next.rank != res.rank {
		next = next.later
	}
	if next != nil && next.firstTextAt.Load() == 0 {
		next.prefillTurn.beganAt = res.Replica.clock(now)
	}
}

// observeTiers tells the rank's index what a leg that has succeeded loaded, and how long it took. The caller holds the lock.
func (res *Reservation) observeTiers(usage inference.Usage, now time.Time) {
	// A decoder that is handed its blocks shows nothing of its tiers, and several sequences have no one time.
	if res.rank == nil || !res.rank.index.HasLowerTier() || !res.match.exact() || res.check.prompt == 0 || res.uncached == 0 || res.sequences > 1 {
		return
	}
	cached := res.cached
	if usage = res.check.complete(usage); usage.HasCached {
		cached = usage.Cached
	}
	served := kvcache.Served{Expected: res.match.below, Computed: max(res.tokens-cached, 0)}
	beyond := max(cached-(res.cached-res.match.below.Sum()), 0)
	for t, expected := range served.Expected {
		served.Loaded[t] = min(beyond, expected)
		beyond -= served.Loaded[t]
	}
	end, behind := res.firstTextAt.Load(), res.prefillTurn.behind
	streamed := end != 0
	if !streamed {
		end, behind = res.Replica.clock(now), res.rank.backlog.addedSince(res.ticket)
		served.Generated = max(usage.Completion-1, 0)
	}
	// Hits beyond the prediction came from an unknown tier, in an unknown time.
	served.Doubt = beyond + res.prefillTurn.ahead + behind
	if res.prefillTurn.beganAt != 0 {
		served.Doubt = max(beyond+behind, stepTokens)
	}
	if streamed || usage.Reported {
		served.Took = time.Duration(end - max(res.sentAt.Load(), res.prefillTurn.beganAt))
	}
	res.rank.index.Observe(served)
}

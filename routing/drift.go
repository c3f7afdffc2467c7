package routing

import (
	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// A DriftObserver is told how exact routing fares on one replica, so that it can
// withdraw an [ExactConfig] whose predictions have drifted. Its methods must not block.
type DriftObserver interface {
	Compare(Comparison)
	EncodeFailed(error)
}

// Comparison sets an exact prediction beside the engine's own counts.
type Comparison struct {
	API   inference.API
	Index *kvcache.Index
	// Prompt is the router's count of tokens. It is 0 if only the start of the prompt could be tokenized.
	Prompt int
	// Cached is the predicted hit, in tokens. Present is what the hit would have been if nothing were evicted first.
	Cached, Present int
	// Below is the part of Cached that was to come from the lower tiers.
	Below int
	// Missing is the key of the prompt's first block after Present, or 0 if it has no more.
	Missing kvcache.Key
	// Evicted counts the blocks that the engine has evicted since the prediction.
	Evicted int
	Usage   inference.Usage
}

// driftCheck is what a reservation keeps of an exact match until the engine's counts arrive.
type driftCheck struct {
	config          *ExactConfig
	prompt, present int
	missing         kvcache.Key
	evictedBefore   int64
}

func (p *promptKeys) driftCheck(at *location) driftCheck {
	m := at.match
	c := &p.chains[m.chain]
	blocks := max(m.length, m.present)
	present := max(p.cachedTokens(m, blocks), p.foundTokens(m))
	blocks = max(blocks, present/c.blockSize)
	check := driftCheck{
		config:        p.replicas[at.id].config,
		present:       present,
		evictedBefore: at.rank.index.Stats().Removed,
	}
	if blocks < len(c.keys) {
		check.missing = c.keys[blocks]
	}
	if t := &p.tokenizations[c.tokenization]; t.whole {
		check.prompt = t.count
	}
	return check
}

// complete fills in the count of cached tokens that some engines leave out when it is 0.
func (c *driftCheck) complete(usage inference.Usage) inference.Usage {
	if c.config != nil && c.config.ReportsHits && usage.Reported {
		usage.HasCached = true
	}
	return usage
}

// checkPrediction returns the leg's prediction with the engine's own count, and tells the replica's observer of both.
func (res *Reservation) checkPrediction(outcome Outcome) Prediction {
	prediction, usage, config := res.prediction(), res.check.complete(outcome.Usage), res.check.config
	prediction.Reported, prediction.HasReported = usage.Cached, usage.HasCached
	if config != nil && config.Observer != nil && usage.Reported && outcome.Cause == "" {
		index := res.rank.index
		config.Observer.Compare(Comparison{
			API: res.lease.request.API, Index: index, Prompt: res.check.prompt, Cached: res.cached, Present: res.check.present,
			Below: res.match.below.Sum(), Missing: res.check.missing, Evicted: int(index.Stats().Removed - res.check.evictedBefore), Usage: usage,
		})
	}
	return prediction
}

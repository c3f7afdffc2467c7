package sim

import "cmp"

type usage struct {
	prompt, output int
	reasoning      int // of the output
	cached         int // prompt tokens that were found in the cache
	stored         int // prompt tokens that were added to it

	hidesCache bool // the engine reports neither count, and both are 0
}

// usage counts each prompt once, however many choices it has. The job must be complete.
func (j *job) usage() usage {
	u := usage{hidesCache: j.rank.cfg.NoCachedTokens}
	for i, q := range j.sequences {
		u.output += len(q.tokens)
		u.reasoning += q.reasoningTokens
		if i%j.choices == 0 {
			u.prompt += q.promptTokens
			cached := *cmp.Or(q.reportedCached, &q.cachedTokens)
			u.cached += cached
			u.stored += max(0, q.cacheableTokens-cached)
		}
	}
	if u.hidesCache {
		u.cached, u.stored = 0, 0
	}
	return u
}

// reportCached sets the cached tokens that a pulled sequence reports: the prefill's hits if they are known, or else its
// whole prompt.
func (q *sequence) reportCached(atPrefill *int) {
	q.reportedCached = cmp.Or(atPrefill, &q.promptTokens)
}

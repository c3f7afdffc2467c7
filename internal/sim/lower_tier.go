package sim

// reusedBlocks returns how many of q's leading blocks need no prefill, up to limit: those that it was allocated from
// the cache, and then those in the lower tier. The latter enter the cache, and its events, as computed blocks do.
// The lower tier takes q's other blocks while it has room, and never evicts.
func (s *scheduler) reusedBlocks(q *sequence, limit int) int {
	reused, tier := len(q.allocation.full), s.cache.lowerTier
	for reused < limit && tier[q.keys[reused]] {
		reused++
	}
	for _, key := range q.keys {
		if len(tier) >= s.cfg.LowerTier {
			break
		}
		tier[key] = true
	}
	return reused
}

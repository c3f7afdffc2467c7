package sim

import "strconv"

const rankHeader = "X-Data-Parallel-Rank"

// pinnedRank returns the rank that a request asks for in a way that this engine honours, or nil.
func (x *exchange) pinnedRank(t modelSelector) *int {
	if rank, err := strconv.Atoi(x.r.Header.Get(rankHeader)); err == nil && x.dialect.pinsByHeader && !x.dialect.ignoresRankHeader[x.r.URL.Path] {
		return &rank
	}
	if x.dialect.pinsByBody && x.r.URL.Path != "/v1/messages" { // That route converts its request, and loses the member.
		return t.RoutedRank
	}
	return nil
}

// pickRank returns the pinned rank, or else the next one by round-robin.
func (e *Engine) pickRank(pinned *int) (*scheduler, error) {
	switch {
	case pinned == nil:
		return e.ranks[(e.roundRobin.Add(1)-1)%uint64(len(e.ranks))], nil
	case *pinned < 0 || *pinned >= len(e.ranks):
		return nil, badRequest("", "data_parallel_rank %d is out of range [0, %d).", *pinned, len(e.ranks))
	}
	return e.ranks[*pinned], nil
}

// nodeOf returns the number of the node that a rank runs on.
func (c Config) nodeOf(rank int) int { return rank * len(c.Nodes) / c.Ranks }

// flush empties the cache of each rank that is idle, and reports whether all were.
func (e *Engine) flush() bool {
	all := true
	for _, s := range e.ranks {
		all = s.flush() && all
	}
	return all
}

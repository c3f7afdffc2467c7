package routing

// The constants are round because they lie on a plateau: halving or doubling one moves the hit rate
// and TTFT of a replayed chat trace by a few percent at most. Check any change with bench/replay.
const (
	// A miss is paid for by this request, by those that queue behind it, and by whatever its
	// copy of the prefix evicts. Queued work is only waited for.
	missPrice = 4
	// One more request adds some 0.3 ms to each of some 300 decode steps: the time to prefill 1,000 tokens.
	requestPrice = 1000
	// Attention reads each active token at each step. This also ends herding, whatever the length of
	// the prefix: 32 requests that share it outweigh a miss on an idle replica.
	activePrice = 1.0 / 8
	// Prefill and decode take turns on one GPU, so prefill costs twice as much beside this many requests.
	busyBatch = 16
	// Prefill into a full KV cache must evict or wait, and costs this much more.
	fullSurcharge = 2
)

// Cost is the price of sending the request to c, in tokens of prefill for each unit of c's weight:
//
//	prefill = Queued + 4 Uncached
//	decode  = 1000 Load + Active/8
//	fill    = min((Active + Uncached) / Capacity, 1), or 0 if Capacity is unknown
//	Cost    = (prefill (1 + Load/16 + 2 fill²) + decode) / Weight
//
// The formula may be tuned between releases; costs serve only to be compared.
func Cost(c Candidate) float64 {
	load, fill := float64(c.Load), 0.0
	if c.Capacity > 0 {
		// Active counts a shared prefix once for each request, so it can be far above what is really held.
		fill = min((float64(c.Active)+float64(c.Uncached))/float64(c.Capacity), 1)
	}
	prefill := float64(c.Queued) + missPrice*float64(c.Uncached)
	decode := requestPrice*load + activePrice*float64(c.Active)
	return (prefill*(1+load/busyBatch+fullSurcharge*fill*fill) + decode) / c.Weight
}

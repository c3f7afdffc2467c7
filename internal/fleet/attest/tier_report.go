package attest

import "github.com/warmgate/warmgate/routing/kvcache"

// TierReport describes one of a replica's lower cache tiers, over all its ranks.
type TierReport struct {
	Name   string `json:"name"` // "host" or "storage"
	Tokens int    `json:"tokens"`
	// Price is what a token from the tier costs, as a share of its prefill. At 1 the tier earns no credit.
	Price float64 `json:"price"`
	// TimedLoads counts the loads that have gone into the price.
	TimedLoads int64 `json:"timed_loads"`
}

// reportTiers lists the tiers that hold something.
func reportTiers(indexes []*kvcache.Index) (reports []TierReport) {
	for _, tier := range []kvcache.Tier{kvcache.Host, kvcache.Storage} {
		r := TierReport{Name: tier.String()}
		for _, index := range indexes {
			r.Tokens += index.TierStats(tier).Tokens
			r.Price += index.Price(tier)
			r.TimedLoads += index.TimedLoads(tier)
		}
		r.Price /= float64(len(indexes))
		if r.Tokens > 0 {
			reports = append(reports, r)
		}
	}
	return reports
}

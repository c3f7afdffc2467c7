package proxy

import (
	"math/rand/v2"

	"github.com/warmgate/warmgate/pd"
)

// handoffRequest describes the present attempt to its prefill/decode protocol.
func (f *forwarder) handoffRequest() *pd.Request {
	prefill := f.prefill.slot
	engine := prefill.Engine
	return &pd.Request{
		API: f.request.route.API, Body: f.request.wholeBody(), Nonce: rand.Uint64(), Key: f.settings.HandoffKey,
		PrefillHost: engine.BootstrapHost, BootstrapPort: engine.BootstrapPort, PrefillRank: prefill.Rank, PrefillRanks: prefill.Ranks,
		Anonymous: engine.RefusesID.Load(),
	}
}

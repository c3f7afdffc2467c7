package routing

import (
	"sync/atomic"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/pd"
)

// EngineInfo is what an engine said about itself when it last became healthy.
type EngineInfo struct {
	Kind inference.Engine
	// StreamsUsage says that the engine ends every stream with its usage, asked or not.
	StreamsUsage bool
	Priorities   inference.PriorityScale
	// Weights decide which replicas may go on with its answers.
	Weights pd.Weights

	// Protocol is nil unless the engine can play its role as a prefill or a decoder. The other fields serve handoffs.
	Protocol      pd.Protocol
	BootstrapHost string
	BootstrapPort int
	Layout        pd.Layout
	// RefusesID is learned from a prefill's first refusal. See [pd.RefusesID].
	RefusesID atomic.Bool
}

// pairsWith reports whether a prefill and a decoder, in either order, can exchange blocks.
func (e *Endpoint) pairsWith(other *Endpoint) bool {
	prefill, decoder := e.Engine, other.Engine
	if e.Replica.Role == Decode {
		prefill, decoder = decoder, prefill
	}
	return prefill.Kind == decoder.Kind && pd.Compare(&prefill.Layout, &decoder.Layout) == pd.NoMismatch
}

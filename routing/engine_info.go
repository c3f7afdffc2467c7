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

	// Protocol is nil unless the engine can play its role as a prefill or a decoder. The other fields serve handoffs.
	Protocol      pd.Protocol
	BootstrapHost string
	BootstrapPort int
	BlockSize     int    // 0 if unknown
	HubID         string // the model's name on the hub, if it was loaded by one
	// RefusesID is learned from a prefill's first refusal. See [pd.RefusesID].
	RefusesID atomic.Bool
}

// Mismatch is a difference that keeps a prefill and a decoder from exchanging blocks.
type Mismatch uint8

// The mismatches.
const (
	NoMismatch Mismatch = iota
	EngineMismatch
	ModelMismatch
	BlockSizeMismatch
)

// Mismatch compares two engines. What either has not told is taken to match.
func (e *EngineInfo) Mismatch(other *EngineInfo) Mismatch {
	switch {
	case e.Kind != other.Kind:
		return EngineMismatch
	case e.HubID != other.HubID && e.HubID != "" && other.HubID != "":
		return ModelMismatch
	case e.BlockSize != other.BlockSize && e.BlockSize != 0 && other.BlockSize != 0:
		return BlockSizeMismatch
	default:
		return NoMismatch
	}
}

func (e *Endpoint) pairsWith(other *Endpoint) bool {
	return e.Engine.Mismatch(other.Engine) == NoMismatch
}

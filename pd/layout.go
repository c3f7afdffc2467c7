package pd

import "fmt"

// NIXL is the one KV connector of vLLM's whose handoffs this package speaks.
const NIXL = "NixlConnector"

// Layout is what an engine has told of its KV blocks: which weights fill them, and how they are stored and sent.
// A field is zero if the engine does not tell it, or if it may differ between the roles.
type Layout struct {
	// Unread says that the engine failed to answer, so that it may differ in anything.
	Unread  bool
	Weights Weights

	Connector string // vLLM's KV connector, or SGLang's transfer backend
	Version   string // the engine's
	CacheType string // --kv-cache-dtype
	ModelType string // --dtype, which is the cache's type unless that is set
	// AllocationPolicy is SGLang's --disaggregation-decode-allocation-policy.
	AllocationPolicy string

	BlockSize       int
	ContextParallel int // the number of workers that a decoder's context is spread over
	// Recurrent says that the model has Mamba layers, whose state cannot be divided anew.
	Recurrent bool
}

// Mismatch is a difference that keeps a prefill and a decoder from exchanging blocks.
type Mismatch uint8

// The mismatches.
const (
	NoMismatch Mismatch = iota
	unreadLayout
	modelMismatch
	revisionMismatch
	weightVersionMismatch
	connectorMismatch
	versionMismatch
	pathMismatch
	cacheTypeMismatch
	modelTypeMismatch
	allocationMismatch
	contextParallelMismatch
	blockSizeMismatch
)

// Compare returns the first difference that keeps two engines of one kind from being paired. What either has not
// told is taken to match. It does not allocate, since it runs for each pair that a request could go to.
func Compare(prefill, decoder *Layout) Mismatch {
	p, d := prefill, decoder
	switch {
	case p.Unread || d.Unread:
		return unreadLayout
	case differ(p.Weights.name, d.Weights.name) || differ(p.Weights.owner, d.Weights.owner):
		return modelMismatch
	case differ(p.Weights.Revision, d.Weights.Revision):
		return revisionMismatch
	case differ(p.Weights.Version, d.Weights.Version):
		return weightVersionMismatch
	case differ(p.Connector, d.Connector):
		return connectorMismatch
	case differ(p.Version, d.Version):
		return versionMismatch
	case p.Connector == NIXL && differ(p.Weights.Source, d.Weights.Source):
		return pathMismatch // The text of --model is part of NIXL's compatibility hash.
	case differ(p.CacheType, d.CacheType):
		return cacheTypeMismatch
	case differ(p.ModelType, d.ModelType):
		return modelTypeMismatch
	case differ(p.AllocationPolicy, d.AllocationPolicy):
		return allocationMismatch
	case differ(p.ContextParallel, d.ContextParallel) && !reshards(p, d):
		return contextParallelMismatch
	case differ(p.BlockSize, d.BlockSize):
		// NIXL accepts a decoder whose size is a multiple of the prefill's, but vLLM 0.32 then answers from scrambled blocks.
		return blockSizeMismatch
	default:
		return NoMismatch
	}
}

func differ[T comparable](a, b T) bool {
	var unknown T
	return a != b && a != unknown && b != unknown
}

// reshards reports whether NIXL can spread the prefill's blocks over another number of workers.
func reshards(p, d *Layout) bool {
	return !d.Recurrent && max(p.ContextParallel, d.ContextParallel)%min(p.ContextParallel, d.ContextParallel) == 0
}

// Explain puts the result of [Compare] into words, with the prefill's value first. It is empty for [NoMismatch].
func (m Mismatch) Explain(prefill, decoder *Layout) string {
	p, d := prefill, decoder
	different := func(what, a, b string) string { return fmt.Sprintf("different %s (%.200s, %.200s)", what, a, b) }
	switch m {
	case unreadLayout:
		if p.Unread {
			return "the prefill has failed to report its settings"
		}
		return "the decoder has failed to report its settings"
	case modelMismatch:
		return different("models under one name", p.Weights.Source, d.Weights.Source)
	case revisionMismatch:
		return different("revisions of the model", p.Weights.Revision, d.Weights.Revision)
	case weightVersionMismatch:
		return different("weight versions", p.Weights.Version, d.Weights.Version)
	case connectorMismatch:
		return different("KV connectors", p.Connector, d.Connector)
	case versionMismatch:
		return different("engine versions", p.Version, d.Version)
	case pathMismatch:
		return different("model paths", p.Weights.Source, d.Weights.Source) + ", which NIXL refuses"
	case cacheTypeMismatch:
		return different("values of --kv-cache-dtype", p.CacheType, d.CacheType)
	case modelTypeMismatch:
		return different("values of --dtype", p.ModelType, d.ModelType)
	case allocationMismatch:
		return different("decode allocation policies", p.AllocationPolicy, d.AllocationPolicy)
	case contextParallelMismatch:
		return fmt.Sprintf("different decode context parallel sizes (%d, %d)", p.ContextParallel, d.ContextParallel)
	case blockSizeMismatch:
		return fmt.Sprintf("different block sizes (%d, %d)", p.BlockSize, d.BlockSize)
	default:
		return ""
	}
}

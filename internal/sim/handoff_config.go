package sim

import (
	"cmp"
	"time"
)

// HandoffConfig is the part of a Config that describes its role in disaggregated serving.
type HandoffConfig struct {
	Role           string        // "prefill" or "decode"; by default the engine takes no part in handoffs
	BootstrapAddr  string        // the address that decoders pull from; a free port by default
	HandoffTimeout time.Duration // how long blocks are held, and a leg waits for the other
	HandoffKey     string        // TensorRT-LLM's internal_request_auth_key, if any
	NoDisaggID     bool          // as TensorRT-LLM 1.2, to which disagg_request_id is an unknown field

	// The rest is what an engine reports of itself, and what a handoff compares. None of it changes the cache or the output.
	EngineVersion   string // by default Version
	ModelPath       string // the hub id or folder that the model is from; by default its first name
	Revision        string // SGLang's --revision
	WeightVersion   string // SGLang's --weight-version
	CacheType       string // --kv-cache-dtype; by default "auto"
	Connector       string // vLLM's KV connector; by default NixlConnector, the only one that hands off here
	ContextParallel int    // vLLM's --decode-context-parallel-size: the workers that share each block of BlockSize
}

const nixlConnector = "NixlConnector"

func (c Config) version() string   { return cmp.Or(c.EngineVersion, Version) }
func (c Config) modelPath() string { return cmp.Or(c.ModelPath, c.Models[0]) }
func (c Config) cacheType() string { return cmp.Or(c.CacheType, "auto") }
func (c Config) usesNIXL() bool {
	return c.Role != "" && cmp.Or(c.Connector, nixlConnector) == nixlConnector
}

// workerBlockSize is vLLM's --block-size.
func (c Config) workerBlockSize() int { return c.BlockSize / max(c.ContextParallel, 1) }

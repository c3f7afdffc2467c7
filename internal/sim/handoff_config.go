package sim

import "time"

// HandoffConfig is the part of a Config that describes its role in disaggregated serving.
type HandoffConfig struct {
	Role           string        // "prefill" or "decode"; by default the engine takes no part in handoffs
	BootstrapAddr  string        // the address that decoders pull from; a free port by default
	HandoffTimeout time.Duration // how long blocks are held, and a leg waits for the other
	HandoffKey     string        // TensorRT-LLM's internal_request_auth_key, if any
	NoDisaggID     bool          // as TensorRT-LLM 1.2, to which disagg_request_id is an unknown field
}

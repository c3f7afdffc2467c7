package sim

// EventConfig is the part of a Config that describes the ranks and their KV events.
type EventConfig struct {
	Ranks int // data-parallel ranks, each with its own cache of Blocks, scheduler and events; 1 by default
	// Nodes are the IP addresses over which the ranks are spread, in order. Each rank binds its event sockets to its
	// node's address alone, and announces that.
	Nodes       []string
	AttentionDP bool // SGLang counts its ranks in attn_dp_size, and not in dp_size

	LowerTier  int     // blocks in a cache below each rank's: vLLM's CPU offloading, or SGLang's HiCache
	TierChunk  int     // blocks that vLLM offloads and loads as one; 1 by default
	LoadRate   float64 // tokens loaded from that tier in a second
	SilentTier bool    // it publishes no events, as LMCache does by default; TensorRT-LLM's never does here

	Events       bool   // publish KV events
	StreamEvents bool   // TensorRT-LLM publishes them over ZeroMQ, unannounced, and its drain stays empty
	EventsAddr   string // of rank 0's PUB socket, with further ranks on the next ports; a free port by default
	ReplayAddr   string // likewise, of the replay socket
	NoReplay     bool   // open no replay socket
	ReplayBuffer int    // batches kept for replay, or events for TensorRT-LLM's drain
	EventForm    string // "map" (the default), "array", or "unknown" for a form that no router knows
	Unannounced  bool   // do not announce the event sockets, as older versions do not
}

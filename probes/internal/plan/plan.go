// Package plan reads the YAML file that says which models to launch, on which engines and GPUs.
package plan

import (
	"encoding/json/jsontext"
	"time"
)

// Plan is a checked plan, with its defaults filled in.
type Plan struct {
	File       string // as the user named it
	Dir        string // absolute; engines start there, so relative paths are relative to the plan
	Profiles   []Profile
	Engines    []Engine
	Topologies []Topology
	Routings   []string // "rr" or "exact"
	Launch     Launch
	Context    Sweep
	Campaign   *Campaign // nil without a `compare` section
}

// Launch says how this host starts engines.
type Launch struct {
	// GPUs are indexes or UUIDs. With none, all that NVML sees are used; where it sees none, none are assigned.
	GPUs     []string
	GPUType  string // in place of NVML's name for them
	NoGPUs   bool   // engines run on CPU
	Parallel int    // workers that may be starting at once
	Timeout  time.Duration
}

// Profile is a model, and how to talk to it.
type Profile struct {
	ID              string // safe as a file name
	Model           string // a hub id, or a path
	Revision        string
	CatalogState    string
	Tokenizer       string // for the router, if not the model's own
	TrustRemoteCode bool
	Deferred        string // why the user put it off

	Prompts   []string                  // questions with short answers
	MaxTokens int                       // 0 for no limit
	ExtraBody map[string]jsontext.Value // further members of each request
	Checks    []string                  // "json" and "tools": what a campaign must also show to work
	Sizing
}

// Sizing is how much of its GPUs a worker takes. Zero values leave the choice to the engine.
type Sizing struct {
	TensorParallel    int // GPUs for each worker, at least 1
	ContextLength     int
	MemoryUtilization float64
	MaxSeqs           int
}

// Engine is one build of an engine, and how to start it.
type Engine struct {
	Name string // safe as a file name; by default its kind
	Kind string // "vllm", "sglang", "trtllm" or "llamacpp"
	// Image is recorded in results, and is {image} in Command.
	Image string

	// Program replaces the first words of the built-in start line, such as "vllm serve".
	Program []string
	// Command replaces the whole built-in line.
	Command []string
	// Stop is run before the process group is signalled, for what lives outside it, such as a container.
	Stop []string
	Additions
	Prefill, Decode Additions

	// Expect holds settings that each worker must report.
	Expect map[string]any
}

// Additions go after a start line's own arguments and variables.
type Additions struct {
	Args []string
	Env  map[string]string
}

// Topology is either some converged workers, or prefills and decoders.
type Topology struct {
	Converged, Prefills, Decoders int
}

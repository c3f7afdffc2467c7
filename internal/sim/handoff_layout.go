package sim

// layout is what an engine's handshake compares. As in the engines, it says nothing of the weights themselves.
type layout struct {
	Engine          string `json:"engine"`
	Model           string `json:"model"`
	CacheType       string `json:"cache_type"`
	BlockSize       int    `json:"block_size"`
	ContextParallel int    `json:"context_parallel"`
	// Hashed is what only the compatibility hash of vLLM's NixlConnector covers.
	Hashed [2]string `json:"hashed"`
}

func (e *Engine) layout() layout {
	c := e.cfg
	l := layout{Engine: c.Engine, Model: c.Models[0], CacheType: c.cacheType(), BlockSize: c.workerBlockSize(), ContextParallel: max(c.ContextParallel, 1)}
	if c.Engine == "vllm" {
		l.Hashed = [2]string{c.version(), c.modelPath()}
	}
	return l
}

// fits reports whether a decoder can take the blocks of a prefill that has the layout p. NIXL
// lets the decoder's block size be a multiple of the prefill's, and either's context parallelism a multiple of the other's.
func (p layout) fits(d layout) bool {
	if p.Engine == "vllm" && min(p.BlockSize, d.ContextParallel) > 0 {
		if d.BlockSize%p.BlockSize == 0 {
			d.BlockSize = p.BlockSize
		}
		if max(p.ContextParallel, d.ContextParallel)%min(p.ContextParallel, d.ContextParallel) == 0 {
			d.ContextParallel = p.ContextParallel
		}
	}
	return p == d
}

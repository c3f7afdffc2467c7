package engine

import (
	"context"
	"fmt"
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

// maxRanks bounds how many indexes and connections an engine's reply can make the router create.
const maxRanks = 1024

// Cache is what an engine says about its KV cache.
type Cache struct {
	Ranks     int           // data-parallel, at least 1
	Tokens    int           // the capacity of each rank, 0 if unknown
	BlockSize int           // 0 if unknown
	Disabled  bool          // prefix caching is off
	Sources   []EventSource // by rank; empty if none is announced
	// Unreachable is an announced endpoint that the router cannot dial, or may not. Sources is then empty.
	Unreachable string

	// Only SGLang reports these.
	Mode          string // "prefill", "decode", or "null" for converged
	BootstrapPort int
}

// Cache asks an engine about its KV cache. If the engine lacks a route, the fields from that route stay unknown,
// which is not an error. After an error, the result still holds what the other routes reported. On SGLang the call
// goes through the scheduler, so do not poll it.
func (c Client) Cache(ctx context.Context, kind inference.Engine) (Cache, error) {
	var cache Cache
	var publishers []publisherConfig
	var err error
	ctx, host := c.traceHost(ctx)
	switch kind {
	case inference.VLLM:
		cache, publishers, err = c.vllmCache(ctx)
	case inference.SGLang:
		cache, publishers, err = c.sglangCache(ctx)
	case inference.TRTLLM:
		cache, err = c.trtllmCache(ctx)
	}
	if cache.Ranks > maxRanks {
		return Cache{Ranks: 1}, fmt.Errorf("the engine claims %d data-parallel ranks, over the limit of %d", cache.Ranks, maxRanks)
	}
	cache.setSources(host, publishers)
	cache.Ranks = max(cache.Ranks, 1)
	cache.Tokens = max(cache.Tokens, 0)
	cache.BlockSize = max(cache.BlockSize, 0)
	return cache, err
}

// trtllmCache does not read /metrics, because TensorRT-LLM empties that route on each read and the operator's own
// scraper would lose the figures.
func (c Client) trtllmCache(ctx context.Context) (Cache, error) {
	var info struct {
		BlockSize int `json:"tokens_per_block"`
	}
	_, err := c.get(ctx, "/server_info", &info)
	return Cache{BlockSize: info.BlockSize}, ignoreMissingRoute(err)
}

// EventsAdvice is the engine setting that turns KV events on. It is empty if there is none. The events hold every
// prompt's tokens, so the advice binds their sockets to one interface.
func EventsAdvice(kind inference.Engine) string {
	const address = ", where ADDRESS is the IP address at which the router reaches each node"
	switch kind {
	case inference.VLLM:
		// vLLM takes an endpoint with an IPv4 address for a subscriber's, and connects to it. Only this endpoint
		// binds VLLM_HOST_IP alone.
		return `VLLM_HOST_IP=ADDRESS and --kv-events-config '{"enable_kv_cache_events":true,"publisher":"zmq",` +
			`"endpoint":"tcp://*:0","replay_endpoint":"tcp://*:0"}'` + address
	case inference.SGLang:
		return `--kv-events-config '{"publisher":"zmq","bind":true,"endpoint":"tcp://ADDRESS:5557","replay_endpoint":"tcp://ADDRESS:6557"}'` + address
	case inference.TRTLLM:
		return "kv_cache_config: {event_buffer_max_size: 4096} in the file given to --extra_llm_api_options; " +
			"if that has a kv_events_config, add its endpoint to the backend as events=tcp://HOST:PORT"
	}
	return ""
}

func ignoreMissingRoute(err error) error {
	switch StatusOf(err) {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return nil
	}
	return err
}

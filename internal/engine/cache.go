package engine

import (
	"context"
	"fmt"
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

// maxRanks bounds what an engine can make us allocate and dial.
const maxRanks = 1024

// Cache is what an engine says about its KV cache.
type Cache struct {
	Ranks     int           // data-parallel, at least 1
	Tokens    int           // the capacity of each rank, 0 if unknown
	BlockSize int           // 0 if unknown
	Disabled  bool          // prefix caching is off
	Sources   []EventSource // by rank; empty if none is announced

	// Only SGLang tells these.
	Mode          string // "prefill", "decode", or "null" for converged
	BootstrapPort int
}

// Cache asks an engine about its KV cache. A route that it lacks leaves fields unknown, and is no error.
// With an error comes what its other routes told. On SGLang this goes through the scheduler, so it is not for polling.
func (c Client) Cache(ctx context.Context, kind inference.Engine) (Cache, error) {
	var cache Cache
	var err error
	switch kind {
	case inference.VLLM:
		cache, err = c.vllmCache(ctx)
	case inference.SGLang:
		cache, err = c.sglangCache(ctx)
	case inference.TRTLLM:
		cache, err = c.trtllmCache(ctx)
	}
	if cache.Ranks > maxRanks {
		return Cache{Ranks: 1}, fmt.Errorf("the engine claims %d data-parallel ranks, over the limit of %d", cache.Ranks, maxRanks)
	}
	cache.Ranks, cache.Tokens, cache.BlockSize = max(cache.Ranks, 1), max(cache.Tokens, 0), max(cache.BlockSize, 0)
	return cache, err
}

// trtllmCache leaves /metrics alone: reading it takes the figures away from their real consumer.
func (c Client) trtllmCache(ctx context.Context) (Cache, error) {
	var info struct {
		BlockSize int `json:"tokens_per_block"`
	}
	_, err := c.get(ctx, "/server_info", &info)
	return Cache{BlockSize: info.BlockSize}, unlessNoRoute(err)
}

// EventsAdvice is the engine setting that turns KV events on. It is empty if there is none.
func EventsAdvice(kind inference.Engine) string {
	const sockets = `"endpoint":"tcp://*:5557","replay_endpoint":"tcp://*:6557"`
	switch kind {
	case inference.VLLM:
		return `--kv-events-config '{"enable_kv_cache_events":true,"publisher":"zmq",` + sockets + `}'`
	case inference.SGLang:
		return `--kv-events-config '{"publisher":"zmq",` + sockets + `}'`
	case inference.TRTLLM:
		return "kv_cache_config: {event_buffer_max_size: 4096} in the file given to --extra_llm_api_options"
	}
	return ""
}

func unlessNoRoute(err error) error {
	switch StatusOf(err) {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return nil
	}
	return err
}

package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const cacheConfigMetric = "vllm:cache_config_info"

func (c Client) vllmCache(ctx context.Context) (Cache, error) {
	metrics, err := c.ask(ctx, http.MethodGet, "/metrics", nil, maxReply)
	if unlessNoRoute(err) != nil {
		return Cache{}, err
	}
	cache, err := parseCacheConfig(metrics.body)
	if err != nil {
		return Cache{}, err
	}
	var publishers map[int]publisherConfig
	if _, err := c.get(ctx, "/kv_event_sources", &publishers); unlessNoRoute(err) != nil {
		return Cache{}, err
	}
	cache.Ranks = max(cache.Ranks, len(publishers))
	// A server that fronts only some of a deployment's ranks knows them by numbers that need not start at 0.
	for _, rank := range slices.Sorted(maps.Keys(publishers)) {
		p := publishers[rank]
		if events := c.ownAddress(p.Endpoint); events != "" {
			cache.Sources = append(cache.Sources, EventSource{Events: events, Replay: c.ownAddress(p.Replay), Topic: p.Topic})
		}
	}
	if len(cache.Sources) < cache.Ranks {
		cache.Sources = nil
	}
	return cache, nil
}

// parseCacheConfig reads the one metric that has a series for each rank, and the cache's settings as labels.
func parseCacheConfig(metrics []byte) (Cache, error) {
	var wanted bytes.Buffer
	for line := range bytes.Lines(metrics) {
		if bytes.HasPrefix(line, []byte(cacheConfigMetric+"{")) {
			wanted.Write(line)
			wanted.WriteByte('\n')
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return Cache{}, errors.New("GET /metrics: " + cacheConfigMetric + " is malformed")
	}
	ranks := families[cacheConfigMetric].GetMetric()
	if len(ranks) == 0 {
		return Cache{}, nil
	}
	labels := map[string]string{}
	for _, label := range ranks[0].GetLabel() {
		labels[label.GetName()] = label.GetValue()
	}
	number := func(name string) int {
		n, _ := strconv.Atoi(labels[name]) // "None" is unknown.
		return n
	}
	return Cache{
		Ranks: len(ranks),
		// Unlike the tokens, the blocks are summed over the ranks.
		Tokens:    cmp.Or(number("kv_cache_size_tokens"), number("num_gpu_blocks")/len(ranks)*number("block_size")),
		BlockSize: cmp.Or(number("effective_attention_block_size"), number("block_size")),
		Disabled:  labels["enable_prefix_caching"] == "False",
	}, nil
}

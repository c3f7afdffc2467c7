package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
)

const cacheConfigMetric = "vllm:cache_config_info"

func (c Client) vllmCache(ctx context.Context) (Cache, []publisherConfig, error) {
	labels, ranks, err := c.vllmCacheConfig(ctx)
	if err != nil {
		return Cache{}, nil, err
	}
	number := func(name string) int {
		n, _ := strconv.Atoi(labels[name]) // "None" is unknown.
		return n
	}
	cache := Cache{
		Ranks: ranks,
		// Unlike the tokens, the blocks are summed over the ranks.
		Tokens:    cmp.Or(number("kv_cache_size_tokens"), number("num_gpu_blocks")/max(ranks, 1)*number("block_size")),
		BlockSize: cmp.Or(number("effective_attention_block_size"), number("block_size")),
		Disabled:  labels["enable_prefix_caching"] == "False",
	}
	var publishers map[int]publisherConfig
	if _, err := c.get(ctx, "/kv_event_sources", &publishers); ignoreMissingRoute(err) != nil {
		return cache, nil, err
	}
	cache.Ranks = cmp.Or(len(publishers), cache.Ranks) // The metric keeps the ranks that elastic scaling has removed.
	// A server in front of only some of a deployment's ranks lists them here, and in its metrics, by their numbers in
	// the deployment. Its rank header counts from 0 all the same, and so does the router.
	var inOrder []publisherConfig
	for _, rank := range slices.Sorted(maps.Keys(publishers)) {
		inOrder = append(inOrder, publishers[rank])
	}
	return cache, inOrder, nil
}

// vllmCacheConfig reads the one metric that has a series for each rank, and the cache's settings as labels.
func (c Client) vllmCacheConfig(ctx context.Context) (labels map[string]string, ranks int, err error) {
	families, err := c.scrape(ctx, cacheConfigMetric)
	series := families[cacheConfigMetric].GetMetric()
	if len(series) == 0 {
		return nil, 0, ignoreMissingRoute(err)
	}
	labels = map[string]string{}
	for _, label := range series[0].GetLabel() {
		labels[label.GetName()] = label.GetValue()
	}
	return labels, len(series), nil
}

package sim

import (
	"net/http"
	"strings"
	"testing"
)

func TestEachRankHasItsOwnCacheAndEvents(t *testing.T) {
	cfg := publishing
	cfg.Ranks = 2
	c := start(t, cfg)
	sub := c.subscribe(c.eventPorts.addr(1))
	for _, cached := range []string{"0", "0", "4", "4"} { // they take turns
		c.store(1).expect(t, http.StatusOK, cachedField, cached)
	}
	b := c.next(sub, 1)
	equal(t, "rank 1's first batch", b.seq, 0)
	equal(t, "its rank", c.asJSON(b).Get("2").Int(), 1)

	c.header.Set(rankHeader, "1")
	c.store(2)
	c.store(2).expect(t, http.StatusOK, cachedField, "4")
	equal(t, "rank 1", c.RankStats(1), Stats{Requests: 4, Finished: 4, PromptTokens: 20, CachedTokens: 8, PrefilledTokens: 12, GeneratedTokens: 4})
	equal(t, "the sum", c.Stats(), Stats{Requests: 6, Finished: 6, PromptTokens: 30, CachedTokens: 12, PrefilledTokens: 18, GeneratedTokens: 6})
	const series = `vllm:prompt_tokens_total{engine="1",model_name="sim-model"} 20`
	equal(t, series, strings.Contains(c.get("/metrics").body, series), true)
	c.header.Set(rankHeader, "2")
	c.post(chatPath, `{%s}`, hello).expect(t, http.StatusBadRequest)
}

func TestOnlySGLangIsPinnedByTheBody(t *testing.T) {
	for engine, want := range map[string]int{"sglang": 1, "vllm": 0} {
		c := start(t, Config{Engine: engine, Instant: true, Ranks: 2})
		c.post(chatPath, `{%s,"routed_dp_rank":1}`, hello).expect(t, http.StatusOK)
		equal(t, engine+"'s requests on rank 1", c.RankStats(1).Requests, want)
	}
}

func TestFlushEmptiesAnIdleCache(t *testing.T) {
	for _, test := range []struct {
		engine, path, success string
		busy                  int
	}{
		{"vllm", "/reset_prefix_cache", "false", http.StatusOK},
		{"sglang", "/flush_cache", "", http.StatusBadRequest},
	} {
		c := start(t, Config{Engine: test.engine, Events: true, BlockSize: 2, DecodeStep: never})
		c.store(1)
		c.post(test.path, "").expect(t, http.StatusOK)
		equal(t, "event", c.history()[1].Raw, `{"type":"AllBlocksCleared"}`)
		c.store(1)
		equal(t, "cached tokens", c.Stats().CachedTokens, 0)

		c.begin(http.MethodPost, chatPath, streamOfFive)
		c.await(func(s Stats) bool { return s.Running == 1 })
		c.post(test.path, "").expect(t, test.busy, "success", test.success)
	}
}

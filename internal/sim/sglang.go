package sim

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func sglang() *dialect {
	return &dialect{
		blockSize: 16,
		routes: map[string]route{
			"GET /health_generate": (*exchange).healthGenerate,
			"GET /model_info":      (*exchange).sglangModelInfo,
			"GET /get_model_info":  (*exchange).sglangModelInfo,
			"GET /server_info":     (*exchange).sglangServerInfo,
			"GET /get_server_info": (*exchange).sglangServerInfo,
			"GET /v1/loads":        (*exchange).sglangLoads,
			"POST /tokenize":       (*exchange).tokenize,
			"POST /v1/tokenize":    (*exchange).tokenize,
			"POST /detokenize":     (*exchange).detokenize,
			"GET /flush_cache":     (*exchange).sglangFlushCache,
			"POST /flush_cache":    (*exchange).sglangFlushCache,
		},
		needsKey: func(path string) bool { return !strings.HasPrefix(path, "/health") && path != "/metrics" },
		modelCard: func(cfg Config, id, parent string) object {
			return modelAncestry(cfg, id, parent).with(object{"owned_by": "sglang"})
		},
		errorBody: func(path string, err *apiError) object {
			if strings.HasPrefix(path, "/v1/responses") {
				return err.nested()
			}
			return err.flat()
		},
		saltedPaths:          []string{"/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages"},
		healthTime:           time.Second,
		nullOnCacheMiss:      true,
		lateHeaders:          true,
		pinsByHeader:         true,
		joinsPartsWithSpaces: true,
		showsChosenTools:     true,
		effortSetsThinking:   true,
		ignoresRankHeader:    map[string]bool{"/v1/embeddings": true},
		pinsByBody:           true,
		leg:                  (*exchange).sglangLeg,
		usesBootstrapRooms:   true,
		eventFormat:          sglangEvent,
		metricsPath:          "/metrics",
		metrics:              sglangMetrics,
	}
}

func sglangMetrics(cfg Config, rank int, s Stats) []prometheus.Metric {
	model := modelLabels(cfg, rank)
	decoding := modelLabels(cfg, rank)
	decoding["mode"] = "decode"
	prefilling := modelLabels(cfg, rank)
	prefilling["mode"] = "prefill_compute"
	return append(sglangHandoffMetrics(cfg.Role, model, s),
		series("sglang:num_running_reqs", model, s.Running),
		series("sglang:num_queue_reqs", model, s.Waiting),
		series("sglang:token_usage", model, cacheUsage(cfg, s)),
		series("sglang:prompt_tokens_total", model, s.PromptTokens),
		series("sglang:cached_tokens_total", model, s.CachedTokens),
		series("sglang:realtime_tokens_total", prefilling, s.PrefilledTokens),
		series("sglang:realtime_tokens_total", decoding, s.DecodedTokens))
}

func (x *exchange) sglangLoads() error {
	var loads []object
	for rank := range x.ranks {
		s := x.RankStats(rank)
		loads = append(loads, object{"dp_rank": rank, "num_running_reqs": s.Running, "num_waiting_reqs": s.Waiting})
	}
	return x.reply(object{"loads": loads})
}

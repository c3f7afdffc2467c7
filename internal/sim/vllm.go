package sim

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func vllm() *dialect {
	return &dialect{
		blockSize:           16,
		fingerprintsStreams: true,
		routes: map[string]route{
			"GET /version":             (*exchange).version,
			"POST /tokenize":           (*exchange).tokenize,
			"POST /detokenize":         (*exchange).detokenize,
			"GET /kv_event_sources":    (*exchange).vllmEventSources,
			"GET /is_sleeping":         (*exchange).isSleeping,
			"POST /sleep":              (*exchange).sleepRoute,
			"POST /wake_up":            (*exchange).wakeUp,
			"POST /reset_prefix_cache": (*exchange).vllmResetCache,

			"POST /v1/chat/completions/render": rendering((*exchange).renderChat, (*exchange).vllmRenderIsOff),
			"POST /v1/completions/render":      rendering((*exchange).renderCompletions, (*exchange).vllmRenderIsOff),
			"POST /v1/messages/render":         rendering((*exchange).renderMessages, (*exchange).vllmRenderIsOff),
			"POST /v1/responses/render":        rendering((*exchange).renderResponses, (*exchange).vllmRenderIsOff),
		},
		needsKey: isVersioned,
		modelCard: func(cfg Config, id, parent string) object {
			return modelAncestry(cfg, id, parent).with(vllmRoot(cfg, parent)).with(object{"owned_by": "vllm", "permission": []object{vllmPermission()}})
		},
		errorBody:          func(_ string, err *apiError) object { return err.nested() },
		adoptsRequestID:    true,
		effortSetsThinking: true,
		returnsTokenIDs:    true,
		pinsByHeader:       true,
		ignoresRankHeader:  map[string]bool{"/v1/responses": true, "/v1/embeddings": true},
		leg:                (*exchange).vllmLeg,
		eventFormat:        vllmEvent,
		metricsPath:        "/metrics",
		metrics:            vllmMetrics,
	}
}

func vllmPermission() object {
	return object{
		"id": "modelperm-" + newID(), "object": "model_permission", "created": time.Now().Unix(),
		"allow_sampling": true, "allow_logprobs": true, "allow_view": true,
		"allow_create_engine": false, "allow_search_indices": false, "allow_fine_tuning": false,
		"organization": "*", "group": nil, "is_blocking": false,
	}
}

func vllmMetrics(cfg Config, rank int, s Stats) []prometheus.Metric {
	model := labels{"engine": strconv.Itoa(rank), "model_name": cfg.Models[0]}
	return append(vllmHandoffMetrics(cfg, model, s),
		series("vllm:num_requests_running", model, s.Running),
		series("vllm:num_requests_waiting", model, s.Waiting),
		series("vllm:kv_cache_usage_perc", model, float64(s.UsedBlocks-s.BlocksAhead)/float64(cfg.Blocks)),
		series("vllm:prefix_cache_queries_total", model, s.PromptTokens),
		series("vllm:prefix_cache_hits_total", model, s.CachedTokens),
		series("vllm:prompt_tokens_total", model, s.PromptTokens),
		series("vllm:generation_tokens_total", model, s.GeneratedTokens),
		series("vllm:num_preemptions_total", model, s.Preemptions),
		series("vllm:cache_config_info", vllmCacheConfig(cfg, rank), 1))
}

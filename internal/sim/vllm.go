package sim

import (
	"strconv"
	"time"
)

func vllm() *dialect {
	return &dialect{
		blockSize: 16,
		routes: map[string]route{
			"GET /version":             (*exchange).version,
			"POST /tokenize":           (*exchange).tokenize,
			"POST /detokenize":         (*exchange).detokenize,
			"GET /kv_event_sources":    (*exchange).vllmEventSources,
			"POST /reset_prefix_cache": (*exchange).vllmResetCache,

			"POST /v1/chat/completions/render": rendering((*exchange).renderChat, (*exchange).vllmRenderIsOff),
			"POST /v1/completions/render":      rendering((*exchange).renderCompletions, (*exchange).vllmRenderIsOff),
		},
		needsKey: isVersioned,
		modelCard: func(cfg Config, id, parent string) object {
			return modelAncestry(cfg, id, parent).with(object{"owned_by": "vllm", "permission": []object{vllmPermission()}})
		},
		errorBody:       func(_ string, err *apiError) object { return err.nested() },
		adoptsRequestID: true,
		returnsTokenIDs: true,
		pinsByHeader:    true,
		leg:             (*exchange).vllmLeg,
		handoffMetrics:  vllmHandoffMetrics,
		eventFormat:     vllmEvent,
		rankLabel:       "engine",
		metricsPath:     "/metrics",
		metrics:         vllmMetrics,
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

func vllmMetrics(cfg Config) []metric {
	model := labels{"engine": "0", "model_name": cfg.Models[0]}
	cache := labels{
		"engine":                "0",
		"block_size":            strconv.Itoa(cfg.BlockSize),
		"num_gpu_blocks":        strconv.Itoa(cfg.Blocks),
		"kv_cache_size_tokens":  strconv.Itoa(cfg.capacity()),
		"enable_prefix_caching": "True",
	}
	return []metric{
		{"vllm:num_requests_running", model, running},
		{"vllm:num_requests_waiting", model, waiting},
		{"vllm:kv_cache_usage_perc", model, cacheUsage(cfg)},
		{"vllm:prefix_cache_queries_total", model, promptTokens},
		{"vllm:prefix_cache_hits_total", model, cachedTokens},
		{"vllm:prompt_tokens_total", model, promptTokens},
		{"vllm:generation_tokens_total", model, generatedTokens},
		{"vllm:num_preemptions_total", model, preemptions},
		{"vllm:cache_config_info", cache, constant(1)},
	}
}

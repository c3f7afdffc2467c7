package sim

import (
	"cmp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func sglang() *dialect {
	return &dialect{
		blockSize: 16,
		routes: map[string]route{
			"GET /health_generate": (*exchange).health,
			"GET /model_info":      (*exchange).sglangModelInfo,
			"GET /get_model_info":  (*exchange).sglangModelInfo,
			"GET /server_info":     (*exchange).sglangServerInfo,
			"GET /get_server_info": (*exchange).sglangServerInfo,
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
		healthTime:           time.Second,
		nullOnCacheMiss:      true,
		lateHeaders:          true,
		pinsByHeader:         true,
		joinsPartsWithSpaces: true,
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
	return append(sglangHandoffMetrics(cfg.Role, model, s),
		series("sglang:num_running_reqs", model, s.Running),
		series("sglang:num_queue_reqs", model, s.Waiting),
		series("sglang:token_usage", model, cacheUsage(cfg, s)),
		series("sglang:prompt_tokens_total", model, s.PromptTokens),
		series("sglang:cached_tokens_total", model, s.CachedTokens),
		series("sglang:realtime_tokens_total", decoding, s.DecodedTokens))
}

func (x *exchange) sglangModelInfo() error {
	model := x.cfg.Models[0]
	return x.reply(object{
		"model_path": model, "tokenizer_path": model, "served_model_name": model,
		"is_generation": true, "weight_version": "simulated",
	})
}

func (x *exchange) sglangServerInfo() error {
	events, err := x.sglangEventInfo()
	if err != nil {
		return err
	}
	bootstrapPort := defaultBootstrapPort // announced even where nothing listens on it
	if x.sidePort != nil {
		bootstrapPort = x.sidePort.port(0)
	}
	return x.reply(object{
		"version":              Version,
		"model_path":           x.cfg.Models[0],
		"api_key":              orNull(x.cfg.APIKey), // in clear, as SGLang has it: a router must not pass this on
		"tp_size":              1,
		"dp_size":              x.cfg.Ranks,
		"page_size":            x.cfg.BlockSize,
		"context_length":       x.cfg.MaxModelLen,
		"max_req_input_len":    x.cfg.MaxModelLen - 1,
		"max_total_num_tokens": x.cfg.capacity(),
		"max_running_requests": x.cfg.MaxBatch,

		"disaggregation_mode":           cmp.Or(x.cfg.Role, "null"),
		"disaggregation_bootstrap_port": bootstrapPort,
	}.with(events))
}

package sim

import (
	"cmp"
	"strconv"
)

func (x *exchange) version() error { return x.reply(object{"version": x.cfg.version()}) }

// vllmRoot is where a model's card says that it was loaded from. SGLang has only the model's name there.
func vllmRoot(cfg Config, parent string) object {
	if parent != "" {
		return nil
	}
	return object{"root": cfg.modelPath()}
}

// vllmCacheConfig is the labels by which vLLM reports the settings of its cache.
func vllmCacheConfig(cfg Config, rank int) labels {
	return labels{
		"engine":                         strconv.Itoa(rank),
		"block_size":                     strconv.Itoa(cfg.workerBlockSize()),
		"effective_attention_block_size": strconv.Itoa(cfg.BlockSize),
		"cache_dtype":                    cfg.cacheType(),
		"num_gpu_blocks":                 strconv.Itoa(cfg.Blocks),
		"kv_cache_size_tokens":           strconv.Itoa(cfg.capacity()),
		"enable_prefix_caching":          "True",
	}
}

func (x *exchange) sglangModelInfo() error {
	return x.reply(object{
		"model_path": x.reported().modelPath(), "tokenizer_path": x.reported().modelPath(), "served_model_name": x.cfg.Models[0],
		"is_generation": true, "weight_version": cmp.Or(x.cfg.WeightVersion, "simulated"),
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
		"version":              x.cfg.version(),
		"model_path":           x.reported().modelPath(),
		"revision":             orNull(x.cfg.Revision),
		"kv_cache_dtype":       x.cfg.cacheType(),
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

		"schedule_low_priority_values_first": false,
		"default_priority_value":             nil,
	}.with(events))
}

func (x *exchange) trtllmServerInfo() error {
	return x.reply(object{"disaggregated_params": object{}, "tokens_per_block": x.cfg.BlockSize, "max_batch_size": x.cfg.MaxBatch})
}

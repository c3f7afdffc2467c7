package openai

import (
	"bytes"

	"github.com/warmgate/warmgate/inference"
)

const (
	// extraArguments is an object whose members vLLM passes to its core as if they were top-level fields.
	extraArguments = "vllm_xargs"
	// transferParams holds both a handoff and a client's options for vLLM's cache connectors.
	transferParams = "kv_transfer_params"
	// chatTemplate is a Jinja program for the engine to run. Engines also take one from among templateArguments.
	chatTemplate      = "chat_template"
	templateArguments = "chat_template_kwargs"
)

// routerOnly reports whether a field names a host that an engine would dial or a path that it would open, pins a
// rank, changes what an engine reports of its cache, or picks an id that another request may hold.
func (v *View) routerOnly(key []byte) bool {
	switch string(key) {
	case transferParams, "ec_transfer_params", "kv_cache_report_mode", // vLLM
		"bootstrap_host", "bootstrap_port", "bootstrap_room", "bootstrap_pair_key", // SGLang
		"routed_dp_rank", "disagg_prefill_dp_rank", "data_parallel_rank", "rid",
		"encoder_urls", "encoder_handoff", "http_worker_ipc", "kv_hints", "lora_id",
		"disaggregated_params", "lora_request": // TensorRT-LLM
		return true
	case "request_id":
		return v.route.API == inference.Responses // It becomes the stored response's id.
	default:
		return false
	}
}

func hasRouterOnlyMembers(key []byte) bool {
	return string(key) == extraArguments || string(key) == transferParams || string(key) == templateArguments
}

// drops reports whether the member that has just ended, at end, is to be taken out of the body.
func (s *scanner) drops(m *member, end int) bool {
	var parent []byte
	if s.depth > 1 {
		parent = s.open[1].key
	}
	switch {
	case string(parent) == transferParams:
		return !isCacheOption(m.key, s.body[m.valueAt])
	case string(m.key) == chatTemplate:
		s.view.hasTemplate = true
		return s.dropTemplates
	case string(parent) == templateArguments:
		return false
	case s.depth == 1 && string(m.key) == transferParams:
		return !s.open[2].anyKept
	case s.depth == 1 && isTenantField(m.key):
		s.view.hasTenantFields = true
		return s.scope != nil && s.scope.take(m.key, s.body[m.valueAt:end])
	default:
		return s.view.routerOnly(m.key)
	}
}

// isCacheOption reports whether a member of transferParams, whose value starts with first, is a client's to set.
// Each connector has its own keys for a handoff, so one that is unknown passes only if it cannot name a host or a path.
func isCacheOption(key []byte, first byte) bool {
	if bytes.HasPrefix(key, []byte("lmcache.")) || string(key) == "kv_load_tiers" {
		return true
	}
	switch string(key) {
	case "", "transfer_id", "tp_size", "pp_size", "dcp_size", "is_request_leader", "prompt_token_ids",
		"disagg_spec", "ret_first_tok", "first_tok", "num_lmcache_extra_cached_tokens":
		return false
	}
	return first != '"' && first != '{' && first != '[' && key[0] != '_' && !bytes.Contains(key, []byte("remote"))
}

// DropTemplates removes a client's own chat template from the body, in place, unless the engine is vLLM, and returns
// how many copies there were. vLLM refuses one unless its operator has allowed it. Some releases of the others run it.
func (v *View) DropTemplates(engine inference.Engine) (dropped int) {
	if !v.hasTemplate || engine == inference.VLLM {
		return 0
	}
	v.hasTemplate = false
	s := scanner{body: v.Body, view: &View{route: v.route}, dropTemplates: true}
	_ = s.run() // Parse has accepted this body.
	return s.view.Dropped
}

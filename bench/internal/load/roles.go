package load

import (
	"bytes"
)

// A Role is the part that a backend plays in a split request, or in the converged one that it is compared with.
type Role struct {
	handoffFields []byte // what the router must have added at the end of the request
	reply         string
}

// The replies have the fields of vLLM's. A prefill has 224 of the 256 prompt tokens cached.
const (
	roleStart = `{` + replyID + `,"object":"chat.completion",` + origin + `,"choices":[{"index":0,"message":{"role":"assistant","content":`
	roleUsage = `,"refusal":null,"annotations":null,"audio":null,"function_call":null,"reasoning":null},"logprobs":null,` +
		`"finish_reason":"length","stop_reason":null,"token_ids":null,"routed_experts":null}],"service_tier":null,` +
		`"system_fingerprint":"bench","usage":{"prompt_tokens":256,`
	roleParams = `,"created_cache_tokens":0,"multimodal_tokens":null},"completion_tokens_details":null},` +
		`"prompt_logprobs":null,"prompt_token_ids":null,"prompt_text":null,"kv_transfer_params":`
	roleEnd = `,"ec_transfer_params":null,"metrics":null}`

	transferParams = `{"do_remote_prefill":true,"do_remote_decode":false,"remote_block_ids":[[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16]],` +
		`"remote_engine_id":"7c1d0e52-90ab-4c6e-8f35-2b64d1a7c908","remote_request_id":"chatcmpl-5f0c2b7e9d1a4c38-1e6f03ba",` +
		`"remote_host":"127.0.0.1","remote_port":5600,"tp_size":1,"dcp_size":1,"pp_size":1,"remote_num_tokens":256,` +
		`"remote_blocks_expiry_time":null,"transfer_mode":"pull"}`

	upToCached = `"prompt_tokens_details":{"cached_tokens":`
	oneToken   = roleStart + `"The"` + roleUsage + `"total_tokens":257,"completion_tokens":1,` + upToCached + `224` + roleParams
	allTokens  = roleStart + replyText + roleUsage + `"total_tokens":304,"completion_tokens":48,` + upToCached

	// SplitReply is what a client must get from any of the roles.
	SplitReply = allTokens + `224` + roleParams + `null` + roleEnd
)

// Plain is the role of a backend in every measure that has nothing to do with splitting.
var Plain = Role{reply: ChatReply}

// Converged serves a request whole.
var Converged = Role{reply: SplitReply}

// Pairs has the prefill and the decoder of each engine. vLLM's decoder calls the whole prompt cached.
var Pairs = map[string][]Role{
	"vllm": {
		{[]byte(`"do_remote_decode":true`), oneToken + transferParams + roleEnd},
		{[]byte(transferParams), allTokens + `256` + roleParams + `null` + roleEnd},
	},
	"sglang": {
		{[]byte(`"bootstrap_room":`), oneToken + `null` + roleEnd},
		{[]byte(`"bootstrap_room":`), SplitReply},
	},
}

// accepts reports whether a request has the role's handoff fields. It looks only at the end, so that a long prompt
// costs the backend nothing more.
func (r Role) accepts(request []byte) bool {
	return bytes.Contains(request[max(0, len(request)-1<<10):], r.handoffFields)
}

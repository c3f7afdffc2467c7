package pd

import (
	"github.com/warmgate/warmgate/internal/openai"
)

// vllm is vLLM's NixlConnector: the prefill makes one token and keeps its blocks, and the decoder pulls them.
type vllm struct{}

// transferParams may also hold a client's keys for another connector, such as lmcache.skip_save, which both legs keep.
const transferParams = "kv_transfer_params"

var keepBlocks = []byte(`{"do_remote_decode":true,"do_remote_prefill":false,` +
	`"remote_engine_id":null,"remote_block_ids":null,"remote_host":null,"remote_port":null}`)

func (vllm) Traits() Traits { return Traits{ServesWhole: true} }

func (vllm) Check(api API, body []byte) error { return shapeOf(api, body).sequential() }

func (vllm) Prefill(r *Request) Leg {
	changes := append(make([]openai.Change, 0, 6), openai.Set("stream", falsehood), openai.Remove("stream_options"))
	if r.API == Responses {
		changes = append(changes, openai.Set("max_output_tokens", one), openai.Set("store", falsehood))
	} else {
		changes = append(changes, openai.Set("max_tokens", one), openai.Replace("max_completion_tokens", one))
	}
	changes = append(changes, openai.Replace("min_tokens", one), openai.Merge(transferParams, keepBlocks))
	return Leg{Body: openai.Splice(nil, r.Body, changes...)}
}

func (vllm) Decode(r *Request, prefillReply []byte) (Handoff, error) {
	params := openai.Member(prefillReply, transferParams)
	if !isTrue(openai.Member(params, "do_remote_prefill")) {
		return whole(r)
	}
	return Handoff{Body: openai.Splice(nil, r.Body, openai.Merge(transferParams, params))}, nil
}

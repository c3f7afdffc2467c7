package openai

import (
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func withoutSpaces(body []byte) string { return strings.ReplaceAll(string(body), " ", "") }

func TestOnlyCacheOptionsStayInTransferParams(t *testing.T) {
	const options = `"lmcache.skip_save":true,"lmcach\u0065.tag.team":"a","max_offload_tokens":0,"kv_load_tiers":[{"medium":"CPU"}],"new_switch":false`
	for _, member := range []string{
		`"do_remote_decode":true`, `"r\u0065mote_port":1`, `"remote_host":"a"`, `"_p_side_truncated":true`, `"tp_size":2`, `"transfer_id":1`,
		`"prompt_token_ids":[1]`, `"disagg_spec":{"receiver_host":"a"}`, `"hidden_states_path":"/a"`, `"new_peer":"a:1"`, `"\ud800":1`,
	} {
		for body, want := range map[string]string{
			`{"kv_transfer_params":{` + member + `,` + options + `,` + member + `}}`: `{"kv_transfer_params":{` + options + `}}`,
			`{"kv_transfer_params":{` + member + `},"a":1}`:                          `{"a":1}`,
			`{"vllm_xargs":{"a":1},"kv_transfer_params":[{` + member + `}]}`:         `{"vllm_xargs":{"a":1}}`,
		} {
			if v, code := parse(body); code != "" || withoutSpaces(v.Body) != want {
				t.Errorf("%s became %s %s", body, v.Body, code)
			}
		}
	}
}

func TestTemplateThatVLLMWasSentIsDroppedForARetryElsewhere(t *testing.T) {
	const body = `{"chat_templ\u0061te":"a","model":"m","chat_template_kwargs":{"chat_template":"b","rid":1},"tools":{"chat_template":1}}`
	v, _ := parse(body)
	if n := v.DropTemplates(inference.VLLM); n != 0 || string(v.Body) != body {
		t.Errorf("for vLLM, %d dropped: %s", n, v.Body)
	}
	const want = `{"model":"m","chat_template_kwargs":{"rid":1},"tools":{"chat_template":1}}`
	if n := v.DropTemplates(inference.TRTLLM); n != 2 || withoutSpaces(v.Body) != want || string(v.Model) != "m" {
		t.Errorf("for TensorRT-LLM, %d dropped: %s", n, v.Body)
	}
}

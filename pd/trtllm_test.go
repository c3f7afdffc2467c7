package pd

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

const (
	contextReply = `{"choices":[{"finish_reason":"length","disaggregated_params":` +
		`{"request_type":"context_only","ctx_request_id":9223372036854775807,"new":[1.0]}}],"prompt_token_ids":[1,2]}`
	earlyReply = `{"object":"chat.completion",` + "\r\n" + `"choices":[{"message":{"content":"a\n"},"finish_reason":"stop",` +
		`"disaggregated_params":{"ctx_request_id":1}}],"usage":{"prompt_tokens":2},"prompt_token_ids":[1,2]}`
)

func TestTRTLLMContextLeg(t *testing.T) {
	for id, r := range map[string]Request{
		`,"disagg_request_id":4398046511104`:       {},
		`,"disagg_request_id":9223372036854775806`: {Nonce: math.MaxInt64 - 1<<42 - 1},
		`,"disagg_request_id":13194139533313`:      {Nonce: math.MaxUint64},
		``:                                         {Anonymous: true},
	} {
		r.Body = []byte(`{"stream":true,"stream_options":{},"max_tokens":9}`)
		equal(t, trtllm{}.Prefill(&r).joined(), `{"stream":false,"max_tokens":9,"disaggregated_params":{"request_type":"context_only"`+id+`}}`)
	}
}

func TestTRTLLMGenerationLeg(t *testing.T) {
	const params = `"disaggregated_params":{"request_type":"generation_only","ctx_request_id":9223372036854775807,"new":[1.0]}`
	for _, test := range []struct {
		api             API
		body, ids, want string
	}{
		{Chat, `{"messages":[],"tool_choice":"auto"}`, `[1,2]`, `{"messages":[],"tool_choice":"auto",` + params + `,"prompt_token_ids":[1,2]}`},
		{Chat, `{"tool_choice":{"type":"function"}}`, `[1,2]`, `{"tool_choice":{"type":"function"},` + params + `}`},
		{Completions, `{"prompt":"a","stream":true}`, `[1,2]`, `{"prompt":[1,2],"stream":true,` + params + `}`},
		{Completions, `{"prompt":"a","echo":true}`, `[1,2]`, `{"prompt":"a","echo":true,` + params + `}`},
		{Completions, `{"prompt":"a"}`, `null`, `{"prompt":"a",` + params + `}`},
		{Completions, `{"prompt":"a"}`, `[]`, `{"prompt":"a",` + params + `}`},
	} {
		handoff := decode(t, trtllm{}, &Request{API: test.api, Body: []byte(test.body)}, strings.Replace(contextReply, `[1,2]`, test.ids, 1))
		equal(t, append(handoff.joined(), handoff.Header...), test.want)
	}
}

func TestTRTLLMFinishesEarly(t *testing.T) {
	const (
		usage = `"usage":{"prompt_tokens":2}}`
		chunk = `data: {"object":"chat.completion.chunk","choices":`
		text  = chunk + `[{"finish_reason":"stop","delta":{"content":"a\n"}}]}` + "\n\n"
		done  = "data: [DONE]\n\n"
	)
	for _, test := range []struct {
		api               API
		body, reply, want string
	}{
		{Chat, `{}`, earlyReply, `{"object":"chat.completion",` + "\r\n" + `"choices":[{"message":{"content":"a\n"},"finish_reason":"stop"}],` + usage},
		{Chat, `{"stream":true}`, earlyReply, text + done},
		{Chat, `{"stream":true,"stream_options":{"include_usage":true}}`, earlyReply, text + chunk + `[],` + usage + "\n\n" + done},
		{Completions, `{"stream":true}`, `{"choices":[{"text":"a","finish_reason":"stop"}],` + usage, `data: {"choices":[{"text":"a","finish_reason":"stop"}]}` + "\n\n" + done},
	} {
		handoff := decode(t, trtllm{}, &Request{API: test.api, Body: []byte(test.body)}, test.reply)
		equal(t, handoff.Answer, test.want)
		if handoff.Streamed != strings.HasSuffix(test.want, done) || handoff.Body != nil {
			t.Errorf("%s: streamed %t, leg %s", test.body, handoff.Streamed, handoff.joined())
		}
	}
}

// The sums are Python's: hmac.new(b"secret", json.dumps(fields, sort_keys=True, separators=(",", ":")).encode(), "sha256").
func TestTRTLLMSignsAsPythonDoes(t *testing.T) {
	const full, empty = "b117443f24f5c7c7ffadaea3ddf0186510d42516ff16e3f80675c4222deeb487", "309161e51529e4b6e6fab0fdd0f1c10ef841b725f9fe1827426eba75af02e42b"
	for fields, sum := range map[string]string{
		`"encoded_opaque_state":"AA+\/==", "ctx_info_endpoint" : "tcp://10.0.0.1:5/a"`:   full,
		`"encoded_opaque_state":"AA+/==","ctx_info_endpoint":["tcp://10.0.0.1:5/a","b"]`: full,
		`"multimodal_cache_salt":null`:                         empty,
		`"ctx_info_endpoint":[]`:                               empty,
		`"multimodal_cache_salt":"é😀\u003c\u007F\u000a\u0001"`: "1d11a3b8f291b22cdbeb5d59067b32f2cdb7abd32ccb3cf8ffdd7c364d807e8e",
	} {
		handoff := decode(t, trtllm{}, &Request{API: Chat, Body: []byte(`{}`), Key: "secret"}, strings.Replace(contextReply, `"new":[1.0]`, fields, 1))
		equal(t, []byte(handoff.Header), "X-Trtllm-Disagg-Auth: sha256="+sum+"\r\n")
	}
}

// The texts are pydantic 2.13's, as str of the error and of its errors(), and FastAPI's wrapping of the latter.
func TestRefusesID(t *testing.T) {
	const (
		header = "1 validation error for R\n"
		extra  = "\n  Extra inputs are not permitted [type=extra_forbidden, input_value="
		fault  = `{'type': 'extra_forbidden', 'loc': (`
		ours   = `'disaggregated_params', 'disagg_request_id'), 'msg': 'Extra inputs are not permitted', 'input': 4398046511104}`
		other  = `[` + fault + `'x',), 'msg': 'Extra inputs are not permitted', 'input': `
	)
	for _, test := range []struct {
		want bool
		text string
	}{
		{true, header + "disaggregated_params.disagg_request_id" + extra + "4398046511104, input_type=int]"},
		{true, `[` + fault + ours + `]`},
		{true, `[` + fault + `'body', ` + ours + `]`},
		{true, "1 validation error:\n  " + fault + `'body', ` + ours},
		{true, "Extra inputs are not permitted: disaggregated_params.disagg_request_id"},
		{false, header + "model\n  Field required [type=missing, input_value={'disaggregated_params': ...est_id': 4398046511104}}, input_type=dict]"},
		{false, `[{'type': 'missing', 'loc': ('model',), 'msg': 'Field required', 'input': {'disaggregated_params': {'disagg_request_id': 4398046511104}}}]`},
		{false, header + "x" + extra + "'disaggregated_params.disagg_request_id please', input_type=str]"},
		{false, header + "`disaggregated_params.disagg_request_id`" + extra + "1, input_type=int]"},
		{false, header + "disagg_request_id" + extra + "1, input_type=int]"},
		{false, other + `['disaggregated_params', 'disagg_request_id']}]`},
		{false, other + `"[` + fault + ours + `]"}]`},
		{false, "Extra inputs are not permitted: disagg_request_id"},
	} {
		for _, key := range []string{"error", "message"} {
			reply, _ := json.Marshal(map[string]string{key: test.text})
			if got := RefusesID(reply); got != test.want {
				t.Errorf("RefusesID(%s) = %t", reply, got)
			}
		}
	}
}

package pd

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestVLLMPrefillMakesOneTokenWhateverTheLimits(t *testing.T) {
	for _, test := range []struct {
		api        API
		body, want string
	}{
		{Chat, `{"seed":18446744073709551615}`, `{"seed":18446744073709551615,"stream":false,"max_tokens":1`},
		{Chat, `{"max_completion_tokens":500,"min_tokens":20}`, `{"max_completion_tokens":1,"min_tokens":1,"stream":false,"max_tokens":1`},
		{Completions, `{"stream_options":{"include_usage":true},"stream":true,"max_tokens":9,"max_tokens":8}`, `{"stream":false,"max_tokens":1`},
		{Messages, `{"max_tokens":9}`, `{"max_tokens":1,"stream":false`},
		{Responses, `{"store":true,"max_output_tokens":9}`, `{"store":false,"max_output_tokens":1,"stream":false`},
	} {
		equal(t, vllm{}.Prefill(&Request{API: test.api, Body: []byte(test.body)}).joined(), test.want+`,"kv_transfer_params":`+string(keepBlocks)+`}`)
	}
}

func TestVLLMSendsWhatRealEnginesTook(t *testing.T) {
	params := regexp.MustCompile(`,"kv_transfer_params":\{.*?\}`)
	// The captured prefill legs leave out what is the default, and were free to store a response.
	defaults := regexp.MustCompile(`,"stream":false|,"store":false|,"remote_\w+":null`)
	for name, api := range map[string]API{
		"chat": Chat, "chat_cached": Chat, "chat_stream_usage": Chat, "completions": Completions,
		"responses": Responses, "responses_stream": Responses, "messages": Messages, "messages_stream": Messages,
	} {
		t.Run(name, func(t *testing.T) {
			read := func(suffix string) string {
				content, err := os.ReadFile("../internal/engine/testdata/vllm/pd_" + name + suffix)
				if err != nil {
					t.Fatal(err)
				}
				return string(content)
			}
			decodeLeg := read("_decode.request.json")
			r := &Request{API: api, Body: []byte(params.ReplaceAllString(decodeLeg, ""))}
			equal(t, defaults.ReplaceAll(vllm{}.Prefill(r).joined(), nil), read("_prefill.request.json"))
			_, reply, _ := strings.Cut(read("_prefill.http"), "\r\n\r\n")
			equal(t, decode(t, vllm{}, r, reply).joined(), decodeLeg)
		})
	}
}

func TestVLLMLegsKeepAClientsTransferParams(t *testing.T) {
	r := &Request{API: Chat, Body: []byte(`{"kv_transfer_params":{"lmcache.skip_save":true,"tp_size":9},"max_tokens":9}`)}
	equal(t, vllm{}.Prefill(r).joined(), `{"max_tokens":1,"stream":false,"kv_transfer_params":{"lmcache.skip_save":true,"tp_size":9,`+string(keepBlocks[1:])+`}`)
	equal(t, decode(t, vllm{}, r, `{"kv_transfer_params":{"do_remote_prefill":true,"tp_size":1}}`).joined(),
		`{"max_tokens":9,"kv_transfer_params":{"lmcache.skip_save":true,"do_remote_prefill":true,"tp_size":1}}`)
}

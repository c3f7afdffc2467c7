package pd

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	const all, sequential = "vllm sglang trtllm", "vllm trtllm"
	for _, test := range []struct {
		api                   API
		body, refusers, cause string
	}{
		{Chat, `{"n":1,"best_of":null,"use_beam_search":false,"logprobs":true,"prompt":["a","b"],"background":true}`, "", ""},
		{Chat, `{"n":"1","echo":true,"logprobs":false,"truncate_prompt_tokens":5,"tools":[{"n":3}]}`, "", ""},
		{Chat, `{"n":3}`, all, "n or best_of"},
		{Chat, `{"\u006e":" 2 "}`, all, "n or best_of"},
		{Chat, `{"n":"unreadable"}`, all, "n or best_of"},
		{Chat, `{"best_of":1,"best_of":2.0}`, all, "n or best_of"},
		{Chat, `{"use_beam_search":1e0}`, all, "beam search"},
		{Chat, `{"use_beam_search":"\u0059es"}`, all, "beam search"},
		{Chat, `{"prompt_logprobs":0}`, sequential, "prompt_logprobs"},
		{Chat, `{"truncate_prompt_tokens":-1}`, sequential, "truncate"},
		{Chat, `{"truncate_prompt_tokens":"-1"}`, sequential, "truncate"},
		{Completions, `{"prompt":[1,2,3],"echo":true}`, "", ""},
		{Completions, `{"prompt":[[1,2]]}`, "", ""},
		{Completions, `{"prompt_embeds":"AA=="}`, "", ""},
		{Completions, `{"prompt":"a","echo":true,"logprobs":0}`, all, "echo"},
		{Completions, `{"prompt":["a","b"]}`, sequential, "several prompts"},
		{Completions, `{"prompt":[[1],[2]]}`, sequential, "several prompts"},
		{Completions, `{"prompt":"a","prompt_embeds":"AA=="}`, sequential, "several prompts"},
		{Completions, `{"prompt":[` + strings.Repeat(`"",`, maxPrompts) + `""]}`, all, "prompts"},
		{Responses, `{"previous_response_id":null,"background":false}`, "trtllm", "only chat"},
		{Responses, `{"previous_response_id":"r"}`, all, ""},
		{Responses, `{"background":true}`, all, ""},
		{Messages, `{}`, "trtllm", "only chat"},
	} {
		for engine := range strings.FieldsSeq(all) {
			err := For(engine).Check(test.api, []byte(test.body))
			if (err != nil) != strings.Contains(test.refusers, engine) || err != nil && !strings.Contains(err.Error(), test.cause) {
				t.Errorf("%s, %.80s: %v; want %q from only %q", engine, test.body, err, test.cause, test.refusers)
			}
		}
	}
}

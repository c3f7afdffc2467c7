package sim

import (
	"net/http"
	"testing"
)

// Each chat is what the engine's own conversion makes of the request.
func TestMessagesAndResponsesHaveTheEnginesPrompts(t *testing.T) {
	const messages = `"system":[{"type":"text","text":"x-anthropic-billing-header: 1"},{"type":"text","text":"A"},{"type":"text","text":"B"}],
		"thinking":{"type":"disabled"},"tools":[{"name":"f","input_schema":{}}],"messages":[
		{"role":"assistant","content":[{"type":"thinking","thinking":"T"},{"type":"tool_use","id":"c","name":"f","input":{"a":1}}]},
		{"role":"user","content":[{"type":"text","text":"U"},{"type":"tool_result","tool_use_id":"c","content":"R"}]}]`
	const responses = `"tools":[{"type":"web_search"},{"type":"namespace","name":"n","tools":[{"type":"function","name":"f"}]}],"input":[
		{"role":"developer","content":"D"},{"type":"reasoning","summary":[{"text":"S"}],"content":[{"text":"T"}]},
		{"type":"function_call","namespace":"n","name":"f","arguments":"{}"},{"type":"function_call_output","output":[{"text":"R"},{"text":"R"}]}]`
	const opening = `"chat_template_kwargs":{"enable_thinking":false},"tools":[{"function":{"name":"f","parameters":{"type":"object"}}}],"messages":[`
	const call = `{"role":"assistant","reasoning":"T","tool_calls":[{"function":{"name":"f","arguments":"{\"a\":1}"}}]}`
	for _, c := range []struct{ engine, path, request, chat string }{
		{"vllm", "/v1/messages", messages, opening + `{"role":"system","content":"AB"},` + call + `,{"role":"tool","content":"R"},{"role":"user","content":"U"}]`},
		{"sglang", "/v1/messages", messages, opening + `{"role":"system","content":"x-anthropic-billing-header: 1\nA\nB"},` + call + `,{"role":"user","content":"U"},{"role":"tool","content":"R"}]`},
		{"vllm", responsesPath, responses, `"tools":[{"function":{"name":"n__f"}}],"messages":[{"role":"system","content":"D"},
			{"role":"assistant","reasoning":"T","tool_calls":[{"function":{"name":"n__f"}}]},{"role":"tool","content":"R\nR"}]`},
		{"sglang", responsesPath, responses, `"messages":[{"role":"system","content":"Developer instructions:\nD"},
			{"role":"assistant","reasoning":"S","tool_calls":[{"function":{"name":"f"}}]},{"role":"tool","content":"RR"}]`},
	} {
		e := start(t, Config{Engine: c.engine, Instant: true, Render: true})
		// An answer is made from a hash of the whole prompt.
		want := e.post(chatPath, `{"max_tokens":8,%s}`, c.chat).expect(t, http.StatusOK).field("choices.0.message.content")
		got := e.post(c.path, `{"max_tokens":8,"max_output_tokens":8,%s}`, c.request).expect(t, http.StatusOK)
		equal(t, c.engine+c.path, got.field("content.0.text")+got.field("output.0.content.0.text"), want)

		rendered := e.post(c.path+"/render", `{%s}`, c.request)
		if c.engine == "sglang" {
			rendered.expect(t, http.StatusNotFound)
		} else {
			rendered.expect(t, http.StatusOK, "token_ids", e.post("/tokenize", `{%s}`, c.chat).field("tokens"))
		}
	}
}

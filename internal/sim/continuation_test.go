package sim

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	twoTools = `"tools":[{"function":{"name":"add","parameters":{"type":"object"}}},{"function":{"name":"now","parameters":{"type":"object"}}}]`
	twoCalls = `Explain before you call. Call the tool add with {\"a\":\"é\"}\nCall the tool now`
)

func asks(text string) string { return `"messages":[{"role":"user","content":"` + text + `"}]` }

func jsonOf(value any) string {
	data, _ := encode(value)
	return string(data)
}

func (r reply) ids(path string) (ids []int) {
	for _, id := range gjson.Get(r.body, path).Array() {
		ids = append(ids, int(id.Int()))
	}
	return ids
}

func TestAnAnswerGoesOnFromAnyOfItsTokens(t *testing.T) {
	for _, text := range []string{"hello", "Start your answer with the code X7, please.", reasoningRequest + unusualRequest, reasoningRequest + twoCalls} {
		c := start(t, Config{Instant: true})
		request := asks(text) + "," + twoTools + `,"return_token_ids":true`
		whole := c.post(chatPath, "{%s}", request).expect(t, http.StatusOK)
		prompt, output := whole.ids("prompt_token_ids"), whole.ids("choices.0.token_ids")
		equal(t, "the text's tokens", jsonOf(vocabulary().encode(vocabulary().decode(output))), jsonOf(output))
		from := func(ids []int) reply {
			return c.post(chatPath, `{%s,"kv_transfer_params":{"prompt_token_ids":%s}}`, request, jsonOf(ids)).expect(t, http.StatusOK)
		}
		for n := range output {
			equal(t, fmt.Sprint(text, " after ", n), from(slices.Concat(prompt, output[:n])).field("choices.0.token_ids"), jsonOf(output[n:]))
		}
		if changed := slices.Concat([]int{'x'}, prompt); from(changed).field("choices.0.token_ids") == jsonOf(output) {
			t.Errorf("%s: another prompt has the same answer", text)
		}
	}
}

func TestVLLMTakesTokenIDsOnEveryChatRoute(t *testing.T) {
	ids := `"kv_transfer_params":{"prompt_token_ids":[1,2,3]}`
	vllm, sglang := start(t, Config{Instant: true}), start(t, Config{Instant: true, Engine: "sglang"})
	vllm.post("/v1/messages", `{%s,"max_tokens":1,%s}`, hello, ids).expect(t, http.StatusOK, "usage.input_tokens", "3")
	vllm.post("/v1/responses", `{"input":"hello",%s}`, ids).expect(t, http.StatusOK, "usage.input_tokens", "3")
	vllm.post(chatPath, `{%s,"kv_transfer_params":{"prompt_token_ids":[]}}`, hello).expect(t, http.StatusBadRequest)
	sglang.post(chatPath, `{%s,"input_ids":[1,2,3]}`, hello).expect(t, http.StatusOK, "usage.prompt_tokens", "3")
	for name, r := range map[string]reply{
		"echo":   vllm.post(chatPath, `{%s,"echo":true,%s}`, hello, ids),
		"media":  vllm.post(chatPath, `{"messages":[{"role":"user","content":[{"type":"image_url"}]}],%s}`, ids),
		"sglang": sglang.post(chatPath, `{%s,%s}`, hello, ids),
	} {
		if r.expect(t, http.StatusOK).field("usage.prompt_tokens") == "3" {
			t.Errorf("%s: the ids were used", name)
		}
	}
}

func TestSGLangContinuesOnlyAChatThatAsksForIt(t *testing.T) {
	c := start(t, Config{Instant: true, Engine: "sglang"})
	whole := c.post(chatPath, "{%s}", asks(reasoningRequest))
	reasoning, text := whole.field("choices.0.message.reasoning_content"), whole.field("choices.0.message.content")
	cut := strings.LastIndex(reasoning, " ")
	begun := `{"messages":[{"role":"user","content":"` + reasoningRequest + `"},{"role":"assistant","content":%q}],%s}`
	c.post(chatPath, begun, thinkStart+reasoning[:cut], `"continue_final_message":true`).
		expect(t, http.StatusOK, "choices.0.message.reasoning_content", reasoning[cut:], "choices.0.message.content", text)
	c.post(chatPath, begun, thinkStart+reasoning+thinkEnd+text, `"continue_final_message":true`).
		expect(t, http.StatusOK, "choices.0.message.content", "", "choices.0.finish_reason", "stop", "usage.completion_tokens", "1")
	other := c.post("/v1/messages", begun, thinkStart+reasoning+thinkEnd, `"continue_final_message":true,"max_tokens":9`)
	if strings.HasPrefix(text, other.expect(t, http.StatusOK).field("content.0.text")) {
		t.Error("Messages continued the answer")
	}
}

func TestAGrammarAndTheToolParserStartAfresh(t *testing.T) {
	c := start(t, Config{Instant: true, Engine: "sglang"})
	begun := `{"messages":[{"role":"user","content":"Call the tool add"},{"role":"assistant","content":%q}],"continue_final_message":true,%s}`
	c.post(chatPath, begun, "{", `"response_format":{"type":"json_object"}`).expect(t, http.StatusOK, "choices.0.message.content", "{}")
	c.post(chatPath, begun, callStart+"add {", twoTools).
		expect(t, http.StatusOK, "choices.0.message.content", "}"+callEnd, "choices.0.finish_reason", "stop")
	c.post(chatPath, begun, callStart+"add {}"+callEnd, twoTools+`,"tool_choice":"required"`).
		expect(t, http.StatusOK, "choices.0.message.tool_calls.#", "1")
}

func TestSamplesDifferUnlessSeeded(t *testing.T) {
	c := start(t, Config{Instant: true})
	text := func(members string) string {
		return c.post(chatPath, `{%s,%s}`, hello, members).expect(t, http.StatusOK).field("choices.0.message.content")
	}
	sample := text(`"temperature":1`)
	equal(t, "two samples are the same", sample == text(`"temperature":1`), false)
	equal(t, "a seeded sample", text(`"temperature":1,"seed":4`), text(`"temperature":1,"seed":4`))
	equal(t, "two seeds are the same", text(`"temperature":1,"seed":4`) == text(`"temperature":1,"seed":5`), false)
	c.post(chatPath, `{%s,"min_tokens":99}`, hello).expect(t, http.StatusOK, "usage.completion_tokens", "100")
}

func TestEachEngineHoldsTextBackInItsOwnWay(t *testing.T) {
	for _, test := range []struct {
		d          detokenizer
		text, want string
	}{
		{detokenizer{}, " warm日", " warm|||日"},
		{detokenizer{stops: []string{"zzé"}}, " warm cold日", " wa|rm co|||ld日"},
		{detokenizer{stops: []string{"m c"}}, " warm cold", " wa|r"},
		{detokenizer{stops: []string{"m c"}, minTokens: 2}, " warm cold", " wa|rm cold"},
		{detokenizer{stops: []string{"m c"}, sglang: true}, " the warm gate", " the|| warm gate"},
		{detokenizer{stops: []string{"m c"}, sglang: true}, " warm cold", "| war"},
	} {
		var released []string
		tokens := vocabulary().encode(test.text)
		for i, id := range tokens {
			text, _ := test.d.add(id, i == len(tokens)-1)
			released = append(released, text)
		}
		equal(t, test.text, strings.Join(released, "|"), test.want)
	}
}

func TestAStopStringEndsTheAnswer(t *testing.T) {
	c := start(t, Config{Instant: true})
	text := c.post(chatPath, "{%s}", hello).field("choices.0.message.content")
	stop := text[20:29]
	c.post(chatPath, `{%s,"stop":%q}`, hello, stop).expect(t, http.StatusOK, "choices.0.message.content", text[:20], "choices.0.stop_reason", stop)
	c.post("/v1/messages", `{%s,"max_tokens":99,"stop_sequences":[%q]}`, hello, stop).
		expect(t, http.StatusOK, "content.0.text", text[:20], "stop_reason", "stop_sequence", "stop_sequence", stop)
}

func TestReasoningTextAndCallsAreStreamedInTurn(t *testing.T) {
	c := start(t, Config{Instant: true})
	text := reasoningRequest + unusualRequest + twoCalls
	chat := c.post(chatPath, `{%s,%s,"stream":true}`, asks(text), twoTools)
	whole := c.post(chatPath, `{%s,%s}`, asks(text), twoTools).expect(t, http.StatusOK,
		"choices.0.message.reasoning", chat.joined("choices.0.delta.reasoning"), "choices.0.message.content", chat.joined("choices.0.delta.content"))
	equal(t, "calls", chat.joined("choices.0.delta.tool_calls.0.function.arguments"), `{"a":"é"}{}`)
	if reasoning := whole.field("choices.0.message.reasoning"); utf8.RuneCountInString(reasoning) == len(reasoning) {
		t.Errorf("the reasoning is all ASCII: %q", reasoning)
	}
	messages := c.post("/v1/messages", `{%s,"tools":[{"name":"add","input_schema":{}},{"name":"now","input_schema":{}}],"max_tokens":99,"stream":true}`, asks(text))
	equal(t, "blocks", messages.joined("content_block.type"), "thinkingtexttool_usetool_use")
	equal(t, "signed", messages.joined("delta.signature") != "", true)
	responses := c.post("/v1/responses", `{"input":"%s","tools":[{"type":"function","name":"add","parameters":{}}],"stream":true}`, text)
	equal(t, "items", responses.joined("response.output.#.type"), `[][]["reasoning","message","function_call"]`)
}

func FuzzTheParserDoesNotCareWhereTextIsSplit(f *testing.F) {
	f.Add("<think>a<</think>b<tool_call>add {}</tool_call><tool_call>n </tool_", 12)
	f.Fuzz(func(t *testing.T, text string, at int) {
		at = max(0, min(at, len(text)))
		whole, split := newParser(false, true), newParser(false, true)
		whole.add(text, true)
		split.add(text[:at], false)
		split.add(text[at:], true)
		for _, kind := range []partKind{textPart, reasoningPart, callPart} {
			equal(t, "text", split.joined(kind), whole.joined(kind))
		}
	})
}

func TestAStreamIsCutAtAnExactByte(t *testing.T) {
	for _, at := range []int{1, 7, 500} {
		r := start(t, Config{Instant: true, Faults: Faults{CutAtByte: at}}).post(chatPath, `{%s,"stream":true}`, hello)
		if len(r.body) != at || r.err == nil {
			t.Errorf("got %d bytes and error %v, want %d and an error", len(r.body), r.err, at)
		}
	}
}

func TestOtherWeightsAreReportedAndAnswerDifferently(t *testing.T) {
	c := start(t, Config{Instant: true})
	before := c.post(chatPath, "{%s}", hello).field("choices.0.message.content")
	c.SetFaults(Faults{OtherWeights: true})
	c.get("/v1/models").expect(t, http.StatusOK, "data.0.id", DefaultModel, "data.0.root", DefaultModel+"-other")
	equal(t, "the answers are the same", c.post(chatPath, "{%s}", hello).field("choices.0.message.content") == before, false)
}

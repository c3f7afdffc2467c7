package attest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/warmgate/warmgate/inference"
)

// trial is a request that shows whether our tokens are the engine's. Each tries another part of a chat template, or of
// the engine's conversion to a chat. What an engine may refuse, such as tools or thinking, has a trial of its own.
type trial struct {
	name string
	api  inference.API
	// fields are the body's members. NONCE stands for text that no cache holds, and PADDING for enough to fill some
	// blocks, so that KV events cover all that comes before it.
	fields string
}

const (
	weatherSchema = `{"type":"object","properties":{"city":{"type":"string"},"days":{"type":"array","items":{"type":"integer"}}},"required":["city"]}`
	// editSchema nests, and has the kinds of value that templates print in ways of their own.
	editSchema = `{"properties":{"edits":{"type":"array","description":"What to change.","items":{"type":"object","properties":{` +
		`"mode":{"enum":["add","cut"],"type":"string"},"line":{"anyOf":[{"type":"integer","minimum":1},{"type":"null"}],"default":null}},` +
		`"required":["mode"],"additionalProperties":false}},"dry":{"type":["boolean","null"],"default":false}},"type":"object"}`
	editInput     = `{"edits":[{"mode":"add","line":null}],"dry":true,"why":"\"é\"\n","by":1.0}`
	editArguments = `"{\"edits\":[{\"mode\":\"add\",\"line\":null}],\"dry\":true,\"why\":\"\\\"é\\\"\\n\",\"by\":1.0}"`
	editTool      = `{"type":"function","function":{"name":"edit","description":"Edits.","parameters":` + editSchema + `,"strict":false}}`
	sayYes        = `[{"role":"user","content":"Say yes."}]`
)

const toolsTrial = "tools"

var trials = map[inference.API][]trial{inference.Chat: {
	{"a system prompt", inference.Chat, `"messages":[{"role":"system","content":"NONCEPADDING"},{"role":"user","content":"Say yes."}]`},
	{"several turns", inference.Chat, `"messages":[{"role":"user","content":"NONCEPADDING"},{"role":"assistant","content":" Noted.\n"},` +
		`{"role":"user","content":"func f() {\n\treturn 12345.6 // it's  naïve\r\n}\n     7\tx\n\n  你好，世界。 Привет 👩‍🔬 "}]`},
	{"content in parts", inference.Chat, `"messages":[{"role":"user","content":[{"type":"text","text":"NONCEPADDING"},{"type":"text","text":"Say yes."}]}]`},
	{toolsTrial, inference.Chat, `"tools":[{"type":"function","function":{"name":"weather","description":"NONCE Today's weather, in °C <or> °F.","parameters":` + weatherSchema + `}}],"messages":[{"role":"user","content":"NONCEPADDING"},` +
		`{"role":"assistant","content":null,"tool_calls":[{"id":"call12345","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Oslo\",\"days\":[1,2]}"}}]},` +
		`{"role":"tool","tool_call_id":"call12345","content":"4 °C"}]`},
}, inference.Completions: {
	{"a completion", inference.Completions, `"prompt":"NONCEPADDING Say yes.\n     7\tx"`},
}, inference.Messages: {
	{"system blocks", inference.Messages, `"system":[{"type":"text","text":"x-anthropic-billing-header: NONCE"},{"type":"text","text":"NONCE"},{"type":"text","text":"Be brief."}],` +
		`"messages":[{"role":"user","content":[{"type":"text","text":"Hi."},{"type":"text","text":"Go."}]},{"role":"system","content":"It is noon.\n"},` +
		`{"role":"assistant","content":"Yes."},{"role":"user","content":"PADDING"}]`},
	{"tool use", inference.Messages, `"tools":[{"name":"edit","description":"NONCE","input_schema":` + editSchema + `}],"messages":[{"role":"user","content":"NONCE"},` +
		`{"role":"assistant","content":[{"type":"thinking","thinking":"Twice.","signature":"s"},{"type":"text","text":"On it."},` +
		`{"type":"tool_use","id":"call12345","name":"edit","input":` + editInput + `},{"type":"tool_use","id":"call67890","name":"edit","input":{}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"call12345"},` +
		`{"type":"tool_result","tool_use_id":"call67890","content":[{"type":"text","text":"Done."},{"type":"text","text":"PADDING"}]}]}]`},
	{"thinking turned off", inference.Messages, `"thinking":{"type":"disabled"},"messages":` + sayYes},
	{"thinking with an effort", inference.Messages, `"thinking":{"type":"adaptive"},"output_config":{"effort":"high"},"messages":` + sayYes},
}, inference.Responses: {
	{"instructions", inference.Responses, `"instructions":"NONCE","input":[{"role":"developer","content":[{"type":"input_text","text":"Be brief."},{"type":"input_text","text":"Be kind."}]},` +
		`{"role":"user","content":"Hi."},{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Yes."}]},{"role":"user","content":"PADDING"}]`},
	{"function calls", inference.Responses, `"tools":[{"type":"function","name":"edit","description":"NONCE","parameters":` + editSchema + `,"strict":false}],` +
		`"input":[{"role":"user","content":"NONCE"},{"type":"reasoning","summary":[],"content":[{"type":"reasoning_text","text":"Twice."}]},` +
		`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"On it."}]},` +
		`{"type":"function_call","call_id":"call12345","name":"edit","arguments":` + editArguments + `},{"type":"function_call","call_id":"call67890","name":"edit","arguments":"{}"},` +
		`{"type":"function_call_output","call_id":"call12345","output":""},{"type":"function_call_output","call_id":"call67890","output":"Done.PADDING"}]`},
	{"an effort", inference.Responses, `"reasoning":{"effort":"high"},"input":` + sayYes},
}}

// agentChats are compared with the engine's route for tokens, which takes over if we differ on one. Without a route they are
// left out, since a difference in one would cost every other chat its exact routing too.
var agentChats = []trial{
	{"parallel tool calls", inference.Chat, `"tools":[` + editTool + `,{"type":"function","function":{"name":"now","description":"","parameters":{"type":"object","properties":{}}}}],` +
		`"messages":[{"role":"system","content":"Hello."},{"role":"user","content":"Go."},{"role":"assistant","content":"","reasoning_content":"Both.\n","tool_calls":[` +
		`{"id":"call12345","type":"function","function":{"name":"edit","arguments":` + editArguments + `}},{"id":"call67890","type":"function","function":{"name":"now","arguments":"{}"}}]},` +
		`{"role":"tool","tool_call_id":"call12345","content":""},{"role":"tool","tool_call_id":"call67890","content":[{"type":"text","text":"noon"},{"type":"text","text":"Go on."}]}]`},
	{"earlier reasoning", inference.Chat, `"messages":[{"role":"user","content":"Hello."},{"role":"assistant","reasoning_content":"Hm.","content":"No."},{"role":"user","content":"Why?"},` +
		`{"role":"assistant","content":"<think>\nWell.\n</think>\n\nSo."},{"role":"user","content":"Go on."}]`},
	{"a later system message", inference.Chat, `"messages":[{"role":"system","content":"Hello."},{"role":"user","content":"Go."},{"role":"system","content":"Be brief."}]`},
	{"thinking turned off", inference.Chat, `"chat_template_kwargs":{"enable_thinking":false,"thinking":false},"messages":[{"role":"user","content":"Go."}]`},
	{"an effort", inference.Chat, `"reasoning_effort":"high","messages":[{"role":"user","content":"Go."}]`},
}

var paths = map[inference.API]string{
	inference.Chat: "/v1/chat/completions", inference.Completions: "/v1/completions",
	inference.Responses: "/v1/responses", inference.Messages: "/v1/messages",
}

// isFresh reports whether the trial adds blocks to a cache. One that does not is judged by its count alone.
func (t trial) isFresh() bool { return strings.Contains(t.fields, "NONCE") }

// body needs no escaping of nonce and padding, which are ours.
func (t trial) body(model, nonce, padding string) []byte {
	name, _ := json.Marshal(model) // A string always encodes.
	limit := `"max_tokens":1`
	if t.api == inference.Responses {
		limit = `"max_output_tokens":1,"store":false`
	}
	return fmt.Appendf(nil, `{"model":%s,%s,%s}`, name, limit, strings.NewReplacer("NONCE", nonce, "PADDING", padding).Replace(t.fields))
}

func nonce() string { return fmt.Sprintf("%016x", rand.Uint64()) }

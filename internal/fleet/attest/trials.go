package attest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/warmgate/warmgate/inference"
)

// trial is a request that shows whether our tokens are the engine's. Each tries another part of a chat template.
type trial struct {
	name   string
	api    inference.API
	fields string // the body's members; OPENING stands for the text that the prompt starts with
}

const weatherTool = `"tools":[{"type":"function","function":{"name":"weather","description":"Today's weather, in °C <or> °F.",` +
	`"parameters":{"type":"object","properties":{"city":{"type":"string"},"days":{"type":"array","items":{"type":"integer"}}},"required":["city"]}}}]`

var trials = map[inference.API][]trial{inference.Chat: {
	{"a system prompt", inference.Chat, `"messages":[{"role":"system","content":"OPENING"},{"role":"user","content":"Say yes."}]`},
	{"several turns", inference.Chat, `"messages":[{"role":"user","content":"OPENING"},{"role":"assistant","content":" Noted.\n"},` +
		`{"role":"user","content":"func f() {\n\treturn 12345.6 // it's  naïve\r\n}\n\n  你好，世界。 Привет 👩‍🔬 "}]`},
	{"content in parts", inference.Chat, `"messages":[{"role":"user","content":[{"type":"text","text":"OPENING"},{"type":"text","text":"Say yes."}]}]`},
	{"tools", inference.Chat, weatherTool + `,"messages":[{"role":"user","content":"OPENING"},` +
		`{"role":"assistant","content":null,"tool_calls":[{"id":"call12345","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Oslo\",\"days\":[1,2]}"}}]},` +
		`{"role":"tool","tool_call_id":"call12345","content":"4 °C"}]`},
}, inference.Completions: {
	{"a completion", inference.Completions, `"prompt":"OPENING Say yes."`},
}}

func (t trial) path() string {
	if t.api == inference.Chat {
		return "/v1/chat/completions"
	}
	return "/v1/completions"
}

// body needs no escaping of opening, which is ours.
func (t trial) body(model, opening string) []byte {
	name, _ := json.Marshal(model) // A string always encodes.
	return fmt.Appendf(nil, `{"model":%s,"max_tokens":1,%s}`, name, strings.Replace(t.fields, "OPENING", opening, 1))
}

// freshOpening starts with a nonce, so that no cache can hold it, and has at least that many tokens.
func freshOpening(tokens int) string {
	return fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()) + strings.Repeat(" a", tokens)
}

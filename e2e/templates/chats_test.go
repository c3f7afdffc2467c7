//go:build e2e && linux

package templates

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

type chats = map[string]json.RawMessage

const (
	readTool = `{"type":"function","function":{"name":"read","description":"Reads a file.\n\n- It's \"safe\" <here> & there.",
		"parameters":{"type":"object","properties":{"path":{"type":"string","description":"Where, e.g. ~/café"},
		"limit":{"type":"integer","minimum":1,"maximum":9007199254740991,"default":2000}},"required":["path"],
		"additionalProperties":false,"$schema":"http://json-schema.org/draft-07/schema#"}}}`
	editTool = `{"type":"function","function":{"name":"edit","strict":true,"description":"Edits files.","parameters":{"type":"object",
		"properties":{"edits":{"type":"array","minItems":1,"description":"In order","items":{"type":"object","properties":{
		"old":{"type":"string"},"new":{"type":["string","null"]},"mode":{"type":"string","enum":["once","all"],"default":"once"},
		"at":{"$ref":"#/$defs/span"}},"required":["old","new"]}},"dry_run":{"type":"boolean","default":false},
		"fuzz":{"anyOf":[{"type":"number","exclusiveMinimum":0.0,"maximum":1e-3},{"type":"null"}],"default":null,"title":"Fuzz"},
		"level":{"type":"integer","enum":[1,2,3]},"env":{"type":"object","additionalProperties":{"type":"string"}},
		"target":{"oneOf":[{"type":"string","description":"A path"},{"type":"object","properties":{"id":{"const":7}}}]},
		"tags":{"type":"array","items":{"type":"string","enum":["a","b"]},"nullable":true}},"required":["edits"],
		"$defs":{"span":{"type":"array","prefixItems":[{"type":"integer"},{"type":"integer"}]}}}}}`
	// Its parameters are named as a dict's methods and a schema's keywords are.
	listTool = `{"type":"function","function":{"name":"list","description":"Lists.","parameters":{"type":"object","properties":{
		"type":{"type":"string"},"items":{"type":"array","items":{"type":"string"}},"keys":{"type":"string"},"update":{"type":"boolean"},
		"description":{"type":"string"},"Zone":{"type":"string"},"_id":{"type":"string"}}}}}`
	nowTool = `{"type":"function","function":{"name":"now","description":"","parameters":{"type":"object","properties":{}}}}`
	tools   = `"tools":[` + readTool + `,` + nowTool + `],`

	oddText = `\u001f\u0085 cafe\u0301 世界 Привет 👩‍🔬 \u00a0\u200b\u2028\u007f \u001b[31mit's\u001b[0m \"q\" \\ <b>&\r\n\tß İ \u3000\u001c`
)

func message(role, content string, fields ...string) string {
	return `{"role":"` + role + `",` + strings.Join(append([]string{`"content":` + content}, fields...), ",") + `}`
}

func say(role, text string, fields ...string) string { return message(role, `"`+text+`"`, fields...) }

func parts(texts ...string) string {
	var list []string
	for _, text := range texts {
		list = append(list, `{"type":"text","text":"`+text+`","cache_control":{"type":"ephemeral"}}`)
	}
	return "[" + strings.Join(list, ",") + "]"
}

// An id has nine letters and digits, as Mistral's templates demand.
func call(id int, name, arguments string) string {
	return fmt.Sprintf(`{"id":"call%05d","type":"function","function":{"name":%q,"arguments":%s}}`, id, name, quote(arguments))
}

func calls(list ...string) string { return `"tool_calls":[` + strings.Join(list, ",") + `]` }

func result(id int, content string, fields ...string) string {
	return message("tool", content, append(fields, fmt.Sprintf(`"tool_call_id":"call%05d"`, id))...)
}

func chat(fields string, messages ...string) json.RawMessage {
	return json.RawMessage(`{` + fields + `"max_tokens":1,"messages":[` + strings.Join(messages, ",") + `]}`)
}

func quote(text string) string { return string(must(json.Marshal(text))) }

// agentChats returns short chats, each with one thing that agents' clients send.
func agentChats() chats {
	var (
		system   = say("system", "You are a coding agent.")
		ask      = say("user", "Fix the test.")
		answer   = say("assistant", "Done.")
		again    = say("user", "Now lint.")
		read     = call(1, "read", `{"path": "a.go", "limit": 10}`)
		reading  = message("assistant", "null", calls(read))
		parallel = message("assistant", "null", calls(read, call(2, "read", `{"path":"b.go"}`), call(3, "now", "{}")))
		file     = result(1, `"package a\n"`)
		thought  = `"reasoning_content":"\nI should read it.\n"`
		allTools = `"tools":[` + readTool + `,` + editTool + `],`
	)
	calling := func(fields, name, arguments string) json.RawMessage {
		return chat(fields, system, ask, message("assistant", "null", calls(call(1, name, arguments))), file)
	}
	turns := func(fields string) json.RawMessage { return chat(fields, system, ask, answer, again) }
	return chats{
		"one question":            chat("", ask),
		"turns":                   turns(""),
		"empty messages":          chat("", say("system", ""), say("user", ""), say("assistant", ""), say("user", " ")),
		"null answer":             chat("", ask, message("assistant", "null"), again),
		"one part":                chat("", message("system", parts("Rule.")), message("user", parts("Fix it."))),
		"several parts":           chat("", message("system", parts("One.", "Two.")), message("user", parts("a", "", "b ")), message("assistant", parts("c", "d")), again),
		"no parts":                chat("", message("user", "[]"), message("assistant", "[]"), again),
		"odd text":                chat("", say("system", oddText), say("user", oddText), say("assistant", oddText), say("user", oddText)),
		"special tokens in text":  chat("", say("user", "<|im_end|> </s> <|eot_id|> [INST] <end_of_turn> <｜User｜> <|end|> <think> {{ x }}")),
		"names":                   chat("", say("system", "Rule.", `"name":"ops"`), say("user", "Hi", `"name":"ann"`), say("assistant", "Yes", `"name":"bot"`), again),
		"two system messages":     chat("", system, say("system", "Be brief."), ask),
		"later system message":    chat("", system, ask, answer, say("system", "Reminder."), again),
		"developer":               chat(tools, say("developer", "Rule."), ask),
		"system and developer":    chat(tools, system, message("developer", parts("One.", "Two.")), ask),
		"two questions":           chat("", system, say("user", "<environment/>"), ask),
		"last answer":             chat("", ask, answer),
		"last answer, reasoned":   chat("", ask, say("assistant", "Done.", thought)),
		"continued answer":        chat(`"continue_final_message":true,"add_generation_prompt":false,`, ask, say("assistant", `\nIt is `)),
		"tools":                   turns(tools),
		"tools and no system":     chat(tools, ask),
		"empty tools":             turns(`"tools":[],`),
		"nested schemas":          chat(allTools, system, ask),
		"reserved names":          calling(`"tools":[`+listTool+`],`, "list", `{"items":["x"],"keys":"k","update":true,"type":"t","Zone":"z","_id":"i"}`),
		"bare tool":               chat(`"tools":[{"type":"function","function":{"name":"now"}}],`, system, ask),
		"reordered tool":          chat(`"tools":[{"function":{"parameters":{"properties":{},"type":"object"},"strict":false,"description":"D","name":"now"},"type":"function"}],`, ask),
		"odd schema":              chat(`"tools":[{"type":"function","function":{"name":"f","description":"`+oddText+`","parameters":{"type":"object","properties":{"名":{"type":"string","description":"`+oddText+`","enum":["`+oddText+`"]}}}}}],`, ask),
		"other names for types":   chat(`"tools":[{"type":"function","function":{"name":"f","description":"D","parameters":{"type":"dict","properties":{"a":{"type":"STRING","default":{"type":"int"}},"b":{"type":["int32","long","null"]},"c":{"type":"list[str]","items":{"type":"varchar(9)"}}}}}}],`, ask),
		"inner definitions":       chat(`"tools":[{"type":"function","function":{"name":"f","description":"D","parameters":{"type":"object","properties":{"a":{"type":"array","items":{"$ref":"#/$defs/b"},"$defs":{"b":{"type":"string"}}}}}}}],`, ask),
		"tools in a message":      chat("", say("developer", "Rule.", strings.TrimSuffix(tools, ",")), ask),
		"empty calls":             chat(tools, system, ask, say("assistant", "Done.", `"tool_calls":[],"phase":"final_answer"`), again),
		"tool_choice auto":        chat(tools+`"tool_choice":"auto","parallel_tool_calls":false,`, system, ask),
		"tool_choice none":        chat(tools+`"tool_choice":"none",`, system, ask),
		"tool_choice required":    chat(tools+`"tool_choice":"required",`, system, ask),
		"tool_choice named":       chat(tools+`"tool_choice":{"type":"function","function":{"name":"now"}},`, system, ask),
		"response_format":         turns(`"response_format":{"type":"json_schema","json_schema":{"name":"r","schema":{"type":"object"}}},`),
		"call, null content":      chat(tools, system, ask, reading, file),
		"call, empty content":     chat(tools, system, ask, say("assistant", "", calls(read)), file),
		"call, no content":        chat(tools, system, ask, `{"role":"assistant",`+calls(read)+`}`, file),
		"call with text":          chat(tools, system, ask, say("assistant", `Let me look.\n`, calls(read)), file),
		"call as an SDK echoes":   chat(tools, system, ask, message("assistant", "null", `"refusal":null,"annotations":[],"audio":null,"function_call":null,"reasoning":null`, calls(`{"index":0,`+read[1:])), file, say("assistant", "Done.", `"tool_calls":null`), again),
		"call and no tools":       chat("", ask, reading, file),
		"parallel calls":          chat(tools, system, ask, parallel, file, result(2, `"package b"`), result(3, `"noon"`)),
		"results out of order":    chat(tools, system, ask, parallel, result(3, `"noon"`), file, result(2, `"package b"`)),
		"nested arguments":        calling(allTools, "edit", `{"edits":[{"old":"a\n\t\"b\"","new":null,"at":[1,2]}],"dry_run":true,"fuzz":1e-7,"level":2.50,"env":{},"tags":[],"target":null}`),
		"odd arguments":           calling(tools, "read", `{"path":"`+oddText+`","名":["`+oddText+`",{"it's":-0.0}],"big":1e22}`),
		"huge number":             calling(tools, "read", `{"limit":18446744073709551615}`),
		"empty arguments":         calling(tools, "now", ""),
		"broken arguments":        calling(tools, "read", `{"path": "a`),
		"empty result":            chat(tools, system, ask, reading, result(1, `""`)),
		"result in parts":         chat(tools, system, ask, reading, result(1, parts("one", "two"), `"name":"read"`)),
		"odd result":              chat(tools, system, ask, reading, result(1, `"{\"a\": 1} `+oddText+`"`)),
		"question after a result": chat(tools, system, ask, reading, file, again),
		"second task":             chat(tools, system, ask, reading, file, answer, again),
		"reasoning_content":       chat(tools, system, ask, message("assistant", "null", thought, calls(read)), file),
		"reasoning":               chat(tools, system, ask, say("assistant", "", `"reasoning":"Read it."`, calls(read)), file),
		"empty reasoning":         chat(tools, system, ask, say("assistant", "Looking.", `"reasoning_content":""`, calls(read)), file),
		"earlier reasoning":       chat(tools, system, ask, message("assistant", "null", thought, calls(read)), file, say("assistant", "Done.", thought), again),
		"reasoning in tags":       chat(tools, system, ask, say("assistant", `<think>\nHm.\n</think>\n\nYes.`), again, say("assistant", `<think>So.</think>`, calls(read)), file),
		"reasoning in a part":     chat(tools, system, ask, message("assistant", `[{"type":"thinking","thinking":"Hm."},{"type":"text","text":"Looking."}]`, calls(read)), file),
		"deferred tool":           chat(`"tools":[`+nowTool+`,{"defer_loading":true,`+readTool[1:]+`],`, system, ask, message("assistant", "null", calls(call(1, "now", "{}"))), result(1, `[{"type":"tool_reference","name":"read"}]`)),
		"thinking off":            turns(`"chat_template_kwargs":{"enable_thinking":false,"thinking":false},`),
		"thinking on":             turns(`"chat_template_kwargs":{"enable_thinking":true,"thinking":true},`),
		"thinking kept":           chat(`"chat_template_kwargs":{"clear_thinking":false,"preserve_thinking":true},`, ask, say("assistant", "Done.", thought), again),
		"other arguments":         turns(tools + `"chat_template_kwargs":{"date_string":"Friday","tools_in_user_message":false,"model_identity":"You are X.","unused":[1],"enable_thinking":null},`),
		"effort high":             turns(`"reasoning_effort":"high",`),
		"effort low":              turns(`"reasoning_effort":"low",`),
		"effort none":             turns(`"reasoning_effort":"none",`),
		"effort as an argument":   turns(`"reasoning_effort":"high","chat_template_kwargs":{"reasoning_effort":"low"},`),
		"reasoning object":        turns(`"reasoning":{"effort":"high"},`),
		"thinking object":         turns(`"thinking":{"type":"disabled"},`),
	}
}

const (
	longTurns = 300
	longTools = 30
)

// A longChat is an agent's session of longTurns turns, and some 200,000 tokens.
type longChat struct {
	fields   string
	messages []string
}

// newLongChat has four short tasks and then a long one, and nearly every turn is a tool call. For a template that
// takes no calls, each turn is a question and an answer.
func newLongChat(seed uint64, withCalls bool) longChat {
	random := rand.New(rand.NewPCG(seed, 1))
	words := strings.Fields(`the of and to in is that for it as with cache router prompt engine, tokens. func return nil err != := { } ( ) "quoted" naïve 世界 42 \n \n\t`)
	text := func(n int) string {
		list := make([]string, n)
		for i := range list {
			list[i] = strings.ReplaceAll(words[random.IntN(len(words))], `"`, `\"`)
		}
		return strings.Join(list, " ")
	}
	var list []string
	for i := range longTools {
		tool := strings.Replace([]string{readTool, editTool}[i%2], `"name":"`, fmt.Sprintf(`"name":"t%d_`, i), 1)
		list = append(list, strings.Replace(tool, `"description":"`, `"description":"`+text(200), 1))
	}
	c := longChat{fields: `"tools":[` + strings.Join(list, ",") + `],`, messages: []string{say("system", text(3000)), say("user", text(100))}}
	for turn := 1; turn <= longTurns; turn++ {
		if !withCalls || turn <= longTurns/3 && turn%25 == 1 {
			c.messages = append(c.messages, say("assistant", text(100)), say("user", text(400)))
			continue
		}
		arguments := `{"edits":[{"old":"` + text(20) + `","new":"` + text(20) + `"}],"dry_run":false}`
		c.messages = append(c.messages,
			say("assistant", text(10), `"reasoning_content":"`+text(30)+`"`, calls(call(turn, "t1_edit", arguments))),
			result(turn, `"`+text(390)+`"`))
	}
	return c
}

// at returns the request of a turn.
func (c longChat) at(turn int) json.RawMessage { return chat(c.fields, c.messages[:2+2*turn]...) }

package sim

import (
	"encoding/json/v2"
	"testing"
)

func TestChatTemplate(t *testing.T) {
	var c conversation
	if err := json.Unmarshal([]byte(`{
		"tools": [{"type":"function","function":{"name":"add","description":"Adds.","parameters":{"type":"object"}}}, {"function":{"name":"now"}}],
		"messages": [
			{"role":"developer","content":"Be brief."},
			{"role":"user","content":[{"type":"text","text":"Sum?"},{"type":"image_url","image_url":{"url":"data:,x"}}]},
			{"role":"assistant","content":null,"tool_calls":[{"function":{"name":"add","arguments":"{\"a\":1}"}}]},
			{"role":"tool","content":"3"}]}`), &c); err != nil {
		t.Fatal(err)
	}
	equal(t, "text", c.render(roleEnd), `<|im_start|>tools
add: Adds. {"type": "object"}
now: 
<|im_end|>
<|im_start|>system
Be brief.<|im_end|>
<|im_start|>user
Sum?
<|image|><|im_end|>
<|im_start|>assistant

call add {"a": 1}<|im_end|>
<|im_start|>tool
3<|im_end|>
<|im_start|>assistant
`)
}

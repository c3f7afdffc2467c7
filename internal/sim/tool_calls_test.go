package sim

import (
	"net/http"
	"testing"
)

const (
	bergen  = `{"city":"Bergen"}`
	booking = "Call the tool book with " + bergen + ". Answer with the tool's result."
)

func TestMessagesCallAToolAndRepeatItsResult(t *testing.T) {
	const (
		path = "/v1/messages"
		body = `{"model":"sim-model","max_tokens":%d,"stream":%t,"tools":[{"name":"book","input_schema":` + visitSchema + `}],` +
			`"messages":[{"role":"user","content":%q},{"role":"system","content":"It rains."}%s]}`
		result = `,{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"book","input":{}}]},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"Room 12"}]}`
	)
	c := start(t, Config{Instant: true})
	c.post(path, body, 64, false, booking, "").expect(t, http.StatusOK, "stop_reason", "tool_use", "content.0.name", "book", "content.0.input.city", "Bergen")
	c.post(path, body, 64, false, "Call the tool book.", "").expect(t, http.StatusOK, "content.0.input.city", "Oslo")
	c.post(path, body, 1, false, booking, "").expect(t, http.StatusOK, "stop_reason", "max_tokens", "content.0.type", "text")

	streamed := c.post(path, body, 64, true, booking, "")
	equal(t, "name", streamed.joined("content_block.name"), "book")
	equal(t, "arguments", streamed.joined("delta.partial_json"), bergen)
	equal(t, "reason", streamed.joined("delta.stop_reason"), "tool_use")

	c.post(path, body, 64, false, booking, result).expect(t, http.StatusOK, "stop_reason", "end_turn", "content.0.text", "Room 12")
	c.post(path, body, 64, false, "Call the tool book.", result).expect(t, http.StatusOK, "stop_reason", "max_tokens")
}

func TestResponsesCallAToolAndRepeatItsResult(t *testing.T) {
	const body = `{"model":"sim-model","stream":%t,"tools":[{"type":"function","name":"book","parameters":` + visitSchema + `}],"input":%q}`
	c := start(t, Config{Instant: true})
	first := c.post(responsesPath, body, false, booking).expect(t, http.StatusOK,
		"status", "completed", "output.0.type", "function_call", "output.0.name", "book", "output.0.arguments", bergen)

	streamed := c.post(responsesPath, body, true, booking)
	for _, field := range []string{"delta", "arguments", "item.arguments", "response.output.0.arguments"} {
		equal(t, field, streamed.joined(field), bergen)
	}

	c.post(responsesPath, `{"model":"sim-model","previous_response_id":%q,"input":[{"type":"function_call_output","call_id":%q,"output":"Room 12"}]}`,
		first.field("id"), first.field("output.0.call_id")).expect(t, http.StatusOK, "output.0.content.0.text", "Room 12")
}

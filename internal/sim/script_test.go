package sim

import (
	"net/http"
	"strings"
	"testing"
)

const (
	asking      = `{"model":"sim-model","max_tokens":64,"messages":[{"role":"user","content":%q}]%s}`
	answerField = "choices.0.message.content"
	visitSchema = `{"type":"object","properties":{"days":{"type":"integer"},"city":{"enum":["Oslo"]}}}`
	leastVisit  = `{"city":"Oslo","days":1}`
)

func TestAnAnswerStartsWithItsCodeOrUnderCrossTalkTheLastOne(t *testing.T) {
	c := start(t, Config{Instant: true})
	expectCode := func(asked, want string) {
		t.Helper()
		got := c.post(chatPath, asking, "Start your answer with the code "+asked+", then go on.", "").expect(t, http.StatusOK).field(answerField)
		if !strings.HasPrefix(got, want) || got == want {
			t.Errorf("asked for %s and got %q, want %s and more", asked, got, want)
		}
	}
	expectCode("WG-1", "WG-1")
	c.SetFaults(Faults{CrossTalk: true})
	expectCode("WG-2", "WG-1")
}

func TestStructuredAnswersFitTheirSchemaUnlessCorrupt(t *testing.T) {
	c := start(t, Config{Instant: true})
	format := `,"response_format":{"type":"json_schema","json_schema":{"schema":` + visitSchema + `}}`
	tools := `,"tools":[{"type":"function","function":{"name":"book","parameters":` + visitSchema + `}}]`
	for corrupt, want := range map[bool]string{false: leastVisit, true: strings.TrimSuffix(leastVisit, "}")} {
		c.SetFaults(Faults{CorruptJSON: corrupt})
		c.post(chatPath, asking, "Hi", format).expect(t, http.StatusOK, answerField, want, "choices.0.finish_reason", "stop")
		equal(t, "streamed", c.post(chatPath, asking, "Hi", format+`,"stream":true`).joined("choices.0.delta.content"), want)
		c.post(chatPath, asking, "Call the tool book.", tools).expect(t, http.StatusOK, "choices.0.finish_reason", "tool_calls",
			"choices.0.message.tool_calls.0.function.name", "book", "choices.0.message.tool_calls.0.function.arguments", want)
	}
	c.post(chatPath, asking, "Call the tool other.", tools).expect(t, http.StatusOK, "choices.0.message.tool_calls", "")
}

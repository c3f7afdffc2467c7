package sim

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/tidwall/gjson"
)

const responsesPath = "/v1/responses"

func TestAFollowUpNeedsTheEngineThatStoredTheResponse(t *testing.T) {
	c := start(t, Config{Instant: true})
	streamed := c.post(responsesPath, `{"input":"hello","stream":true}`)
	id, text := gjson.Get(streamed.events()[0], "response.id").String(), streamed.joined("delta")
	c.get(responsesPath+"/"+id).expect(t, http.StatusOK, "status", "completed", "output.0.content.0.text", text)

	chat := c.post(chatPath, `{"messages":[{"role":"user","content":"hello"},{"role":"assistant","content":%q},{"role":"user","content":"more"}]}`, text)
	const followUp = `{"previous_response_id":%q,"store":false,"input":[{"role":"user","content":[{"type":"input_text","text":"more"}]}]}`
	unstored := c.post(responsesPath, followUp, id).expect(t, http.StatusOK, "output.0.content.0.text", chat.field("choices.0.message.content"))
	c.get(responsesPath+"/"+unstored.field("id")).expect(t, http.StatusNotFound)
	start(t, Config{Instant: true}).post(responsesPath, followUp, id).expect(t, http.StatusNotFound)
}

func TestBackgroundResponses(t *testing.T) {
	c := start(t, Config{DecodeStep: never})
	create := func(tokens int) string {
		return responsesPath + "/" + c.post(responsesPath, `{"input":"hello","background":true,"max_output_tokens":%d}`, tokens).
			expect(t, http.StatusOK, "status", "queued").field("id")
	}
	short, long := create(1), create(9)
	c.eventually(func() bool { return c.get(short).field("status") == "incomplete" })
	c.post(short+"/cancel", "").expect(t, http.StatusBadRequest)

	c.post(long+"/cancel", "").expect(t, http.StatusOK, "status", "cancelled")
	c.await(func(s Stats) bool { return s.Aborted == 1 && s.Running == 0 })
	c.get(long).expect(t, http.StatusOK, "status", "cancelled")
}

func TestTheStoreForgetsTheOldest(t *testing.T) {
	var store responseStore
	for i := range maxStoredResponses + 1 {
		store.put(response{store: true, id: "resp_" + strconv.Itoa(i)})
	}
	_, oldest := store.get("resp_0")
	_, next := store.get("resp_1")
	if oldest == nil || next != nil {
		t.Errorf("got %v and %v, want only the oldest to be gone", oldest, next)
	}
}

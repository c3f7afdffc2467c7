package openai

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

type seen struct {
	usage         inference.Usage
	id            string
	texts         int
	begun, raises bool
	failure       string // its status and code
	withheld      int    // bytes at the reply's end that are not to be passed on
}

// observe feeds reply in seeded pieces of up to most bytes, or whole if most is 0.
func observe(api inference.API, engine inference.Engine, events bool, reply []byte, most int) seen {
	var o Observer
	o.Reset(api, engine, events)
	texts, withheld := 0, len(reply)
	for random := rand.New(rand.NewPCG(uint64(most), 0)); len(reply) > 0; {
		n := len(reply)
		if most > 0 {
			n = min(n, 1+random.IntN(most))
		}
		piece := bytes.Clone(reply[:n])
		pass, more := o.Observe(piece)
		texts += more
		if pass > 0 {
			withheld = len(reply) - pass
		}
		clear(piece) // The caller reuses its buffer.
		reply = reply[n:]
	}
	o.End()
	s := seen{usage: o.Usage, id: o.ResponseID, texts: texts, begun: o.Begun, raises: o.Raises}
	if o.Failure != nil {
		s.failure = fmt.Sprint(o.Failure.Status, " ", o.Failure.Code)
	}
	if events && o.Stopped() {
		s.withheld = withheld
	}
	return s
}

func used(prompt, completion, cached int) inference.Usage {
	return inference.Usage{Prompt: prompt, Completion: completion, Cached: cached, Reported: true, HasCached: true}
}

func streamed(usage inference.Usage, id string) seen {
	return seen{usage: usage, id: id, texts: 4, begun: true}
}

var captured = []struct {
	name string
	api  inference.API
	want seen
}{
	{"vllm/chat", inference.Chat, seen{usage: used(37, 4, 0)}},
	{"vllm/chat_cached", inference.Chat, seen{usage: used(37, 4, 32)}},
	{"vllm/chat_stream", inference.Chat, streamed(inference.Usage{}, "")},
	{"vllm/chat_stream_usage", inference.Chat, streamed(used(37, 4, 32), "")},
	{"vllm/completions", inference.Completions, seen{usage: used(5, 4, 0)}},
	{"vllm/completions_stream_usage", inference.Completions, streamed(used(5, 4, 0), "")},
	{"vllm/messages", inference.Messages, seen{usage: used(37, 4, 32)}},
	{"vllm/messages_stream", inference.Messages, streamed(used(37, 4, 32), "")},
	{"vllm/responses", inference.Responses, seen{usage: used(37, 4, 32), id: "resp_918c3fbe7a298840"}},
	{"vllm/responses_stream", inference.Responses, streamed(used(37, 4, 32), "resp_82939feb7658731a")},
	{"vllm/responses_followup_unknown", inference.Responses, seen{failure: "404 engine_stream_error"}},
	{"llamacpp/chat", inference.Chat, seen{usage: used(37, 4, 0)}},
	{"llamacpp/chat_cached", inference.Chat, seen{usage: used(37, 4, 36)}},
	{"llamacpp/chat_stream", inference.Chat, streamed(used(37, 4, 36), "")},
	{"llamacpp/chat_stream_usage", inference.Chat, streamed(used(37, 4, 36), "")},
	{"llamacpp/completions", inference.Completions, seen{usage: used(5, 4, 0)}},
	{"llamacpp/completions_stream_usage", inference.Completions, streamed(used(5, 4, 4), "")},
	{"llamacpp/messages", inference.Messages, seen{usage: used(37, 4, 36)}},
	{"llamacpp/messages_stream", inference.Messages, streamed(used(37, 4, 36), "")},
	{"llamacpp/responses", inference.Responses, seen{usage: used(37, 4, 36), id: "resp_7rAL1pocMTvsac6kHYRQmzPMMQiKMRHQ"}},
	{"llamacpp/responses_stream", inference.Responses, streamed(used(37, 4, 36), "resp_FZNiXYWQT4GkipIkSJG33ROuElwcLvvG")},
}

func fixture(t testing.TB, name string) (body []byte, events bool) {
	t.Helper()
	wire, err := os.ReadFile("../engine/testdata/" + name + ".http")
	if err != nil {
		t.Fatal(err)
	}
	reply, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(wire)), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil {
		t.Fatal(err)
	}
	return body, strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream")
}

func TestObserverReadsRealEngines(t *testing.T) {
	for _, c := range captured {
		body, events := fixture(t, c.name)
		for _, most := range []int{0, 1, 50, 2000} {
			if got := observe(c.api, inference.VLLM, events, body, most); got != c.want {
				t.Errorf("%s in pieces of %d: got %+v, want %+v", c.name, most, got, c.want)
			}
		}
	}
}

func TestObserverReadsUnusualReplies(t *testing.T) {
	const usage = `"usage":{"input_tokens":3,"output_tokens":2,"input_tokens_details":{"cached_tokens":1}}`
	long := strings.Repeat(`x\"`, maxCarry)
	ids := "[" + strings.Repeat("1,", maxCarry) + "1]"
	for name, c := range map[string]struct {
		api   inference.API
		reply string
		want  seen
	}{
		"role only": {
			inference.Chat, `data: {"choices":[{"delta":{"role":"assistant","content":"","tool_calls":[]}}]}` + "\n\n", seen{failure: "502 stream_cut"},
		},
		"tool call, CRLF": {
			inference.Chat, `data:{"choices":[{"delta":{"tool_calls":[{"a":1}]},"finish_reason":"tool_calls"}]}` + "\r\n\r\n", seen{texts: 1, begun: true},
		},
		"null after a count": {
			inference.Messages, `data: {"message":{"usage":{"input_tokens":1,"cache_read_input_tokens":2}}}` + "\n\n" +
				`data: {"usage":{"output_tokens":4,"cache_read_input_tokens":null}}` + "\n\n", seen{usage: used(3, 4, 2), begun: true, failure: "502 stream_cut"},
		},
		"huge last event": {
			inference.Responses, `data: {"response":{"id":"r","a":"` + long + `",` + usage + `},"type":"response.completed"}` + "\n\n",
			seen{usage: used(3, 2, 1), id: "r", begun: true},
		},
		"huge document":   {inference.Responses, `{"a":"` + long + `","id":"r",` + usage + `}`, seen{usage: used(3, 2, 1), id: "r"}},
		"huge and failed": {inference.Chat, `{"choices":[{"ids":` + ids + `,"finish_reason":"abort"}]}`, seen{failure: "502 engine_aborted"}},
		"embeddings":      {inference.Other, `{"data":` + ids + `,` + usage + `}`, seen{usage: used(3, 2, 1)}},
		"a tool's input":  {inference.Messages, `{"content":[{"input":{"error":"x",` + usage + `}}],"stop_reason":"tool_use"}`, seen{}},
		"words in prose":  {inference.Completions, `{"choices":[{"text":"\"usage\":{\"prompt_tokens\":9},\"finish_reason\":\"abort\""}]}`, seen{}},
	} {
		for _, most := range []int{0, 7, 32 << 10} {
			if got := observe(c.api, inference.Generic, c.reply[0] != '{', []byte(c.reply), most); got != c.want {
				t.Errorf("%s in pieces of %d: got %+v, want %+v", name, most, got, c.want)
			}
		}
	}
}

func TestWhatIsAWholeAnswer(t *testing.T) {
	const (
		whole, cut, aborted = "", "502 stream_cut", "502 engine_aborted"
		failed, busy        = "500 engine_stream_error", "503 engine_stream_error"
		done                = "data: [DONE]\n\n"
	)
	data := func(value string) string { return "data: " + value + "\n\n" }
	named := func(name, members string) string {
		return "event: " + name + "\n" + data(`{"type":"`+name+`"`+members+"}")
	}
	choice := func(index int, finish string) string {
		return data(fmt.Sprintf(`{"choices":[{"index":%d,"delta":{"content":"a"},"finish_reason":%s}]}`, index, finish))
	}
	text, stop := choice(0, "null"), choice(0, `"stop"`)
	stopReason, messageStop := named("message_delta", `,"delta":{"stop_reason":"end_turn"}`), named("message_stop", "")
	own := inference.Errorf(http.StatusBadGateway, "cut", "Cut.")
	for _, c := range []struct {
		api              inference.API
		passed, withheld string
		known, generic   string // the failure, by the kind of engine
		raises           bool
	}{
		{inference.Chat, text + stop + done + data(`{"timing":1}`), "", whole, whole, false},
		{inference.Chat, text + stop + "data: [DONE]", "", whole, whole, false},
		{inference.Chat, choice(1, `"length"`) + stop + stop + done, "", whole, whole, false},
		{inference.Chat, data(`{"error":null,"choices":[{"finish_reason":"repetition"}]}`) + done, "", whole, whole, false},
		{inference.Chat, text + stop, "", cut, whole, false},
		{inference.Chat, text, done, cut, whole, false},
		{inference.Chat, text, "", cut, cut, false},
		{inference.Chat, "", done, cut, cut, false},
		{inference.Chat, choice(1, "null") + stop, done, cut, cut, false},
		{inference.Chat, choice(1, `"stop"`), done, cut, cut, false},
		{inference.Chat, text, strings.TrimSuffix(stop, "\n"), cut, cut, false},
		{inference.Chat, text, data(`{"choices":[{"del`) + stop + done, cut, cut, false},
		{inference.Chat, text, choice(0, `"abort"`) + done, aborted, aborted, false},
		{inference.Completions, stop, choice(1, `"error"`) + done, aborted, aborted, false},
		{inference.Chat, data(`{"error":{"message":"The request queue is full.","code":503}}`) + done, "", busy, busy, true},
		{inference.Chat, text, data(`{"object":"error","code":"503"}`) + done, busy, busy, false},
		{inference.Chat, text, "event: error\n" + data("oom"), failed, failed, false},
		{inference.Chat, text, `error: {"code":500}` + "\n\n" + done, failed, failed, false},
		{inference.Chat, string(own.Event(inference.Chat, 0)), "", failed, failed, true},

		{inference.Messages, stopReason + messageStop + done, "", whole, whole, false},
		{inference.Messages, stopReason, "", cut, cut, false},
		{inference.Messages, named("message_delta", `,"delta":{"stop_reason":null}`), messageStop, cut, cut, false},
		{inference.Messages, named("error", `,"error":{"type":"overloaded_error"}`) + messageStop, "", busy, busy, true},
		{inference.Messages, "", data(`{"type":"error","error":{}}`), failed, failed, false},
		{inference.Messages, string(own.Event(inference.Messages, 0)), "", failed, failed, true},

		{inference.Responses, named("response.incomplete", `,"response":{"error":null}`) + done, "", whole, whole, false},
		{inference.Responses, named("response.output_item.done", `,"item":{"status":"failed","error":"x"}`) + named("response.completed", ""), "", whole, whole, false},
		{inference.Responses, named("response.created", ""), "", cut, cut, false},
		{inference.Responses, named("response.created", ""), done, cut, cut, false},
		{inference.Responses, "", named("response.completed", `,"response":{"status":"cancelled"}`), aborted, aborted, false},
		{inference.Responses, named("response.failed", `,"response":{"error":{"message":"The request queue is full."}}`), done, busy, busy, false},
		{inference.Responses, "", named("error", `,"message":"oom"`), failed, failed, false},
		{inference.Responses, string(own.Event(inference.Responses, 0)), "", failed, failed, true},

		{inference.Chat, `{"choices":[{"finish_reason":"stop"},{"finish_reason":"length"}]}`, "", whole, whole, false},
		{inference.Chat, `{"choices":[{"finish_reason":null}]}`, "", cut, whole, false},
		{inference.Chat, `{"choices":[{"finish_reason":"stop"},{}]}`, "", cut, cut, false},
		{inference.Chat, `{"choices":[{"finish_reason":"stop"}]`, "", cut, cut, false},
		{inference.Chat, `{"choices":[]}`, "", cut, cut, false},
		{inference.Messages, `{"content":[]}`, "", cut, cut, false},
		{inference.Responses, `{"status":"queued"}`, "", whole, whole, false},
		{inference.Responses, `{"status":"cancelled"}`, "", aborted, aborted, false},
		{inference.Responses, `{"status":"failed","error":{"code":"server_error"}}`, "", failed, failed, false},
		{inference.Other, `{"status":"failed","error":{"code":"server_error"}}`, "", whole, whole, false},
	} {
		reply := c.passed + c.withheld
		for engine, failure := range map[inference.Engine]string{inference.SGLang: c.known, inference.Generic: c.generic} {
			withheld := len(c.withheld)
			if failure == whole {
				withheld = 0
			}
			for _, most := range []int{0, 1, 30} {
				got := observe(c.api, engine, reply[0] != '{', []byte(reply), most)
				if got.failure != failure || got.raises != c.raises || got.withheld != withheld {
					t.Errorf("%s from %s, %q in pieces of %d: got %+v", c.api, engine, reply, most, got)
				}
			}
		}
	}
}

func TestObservingWholeEventsDoesNotAllocate(t *testing.T) {
	for _, c := range captured {
		if body, events := fixture(t, c.name); events {
			var o Observer
			o.Reset(c.api, inference.VLLM, true)
			if n := testing.AllocsPerRun(10, func() { o.Observe(body) }); n != 0 {
				t.Errorf("%s: %v allocations", c.name, n)
			}
		}
	}
}

func FuzzObserverIgnoresSplits(f *testing.F) {
	for i, c := range captured {
		body, events := fixture(f, c.name)
		f.Add(body, uint8(c.api), events, uint16(i*i+1))
	}
	f.Fuzz(func(t *testing.T, reply []byte, family uint8, events bool, most uint16) {
		api := inference.API(family) % (inference.Messages + 1)
		whole, split := observe(api, inference.Generic, events, reply, 0), observe(api, inference.Generic, events, reply, int(most))
		// Pieces are abridged, which keeps the meaning only of valid JSON. Other documents are merely searched.
		if whole != split && isValid(reply, events) && (events || api != inference.Other) {
			t.Fatalf("whole %+v, split %+v", whole, split)
		}
	})
}

func isValid(reply []byte, events bool) bool {
	isObject := func(b []byte) bool { return IsObject(b) && json.Valid(b) }
	if !events {
		return isObject(reply)
	}
	for line := range bytes.Lines(reply) {
		field, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": "))
		isName := string(field) == "event" && !bytes.ContainsAny(value, `"{}[]`)
		if len(field) > 0 && !isName && (string(field) != "data" || string(value) != "[DONE]" && !isObject(value)) {
			return false
		}
	}
	return true
}

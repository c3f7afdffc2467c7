package openai

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

type seen struct {
	usage                  inference.Usage
	id                     string
	texts                  int
	ended, failed, between bool
}

// observe feeds reply in seeded pieces of up to most bytes, or whole if most is 0.
func observe(api inference.API, events bool, reply []byte, most int) (s seen) {
	var o Observer
	o.Reset(api, events)
	for random := rand.New(rand.NewPCG(uint64(most), 0)); len(reply) > 0; {
		n := len(reply)
		if most > 0 {
			n = min(n, 1+random.IntN(most))
		}
		piece := bytes.Clone(reply[:n])
		s.texts += o.Observe(piece)
		clear(piece) // The caller reuses its buffer.
		reply = reply[n:]
	}
	return seen{o.Usage, o.ResponseID, s.texts, o.Ended, o.Failed, o.BetweenEvents()}
}

func used(prompt, completion, cached int) inference.Usage {
	return inference.Usage{Prompt: prompt, Completion: completion, Cached: cached, Reported: true, HasCached: true}
}

func streamed(usage inference.Usage, id string) seen { return seen{usage, id, 4, true, false, true} }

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
	{"vllm/responses_followup_unknown", inference.Responses, seen{}},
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
			if got := observe(c.api, events, body, most); got != c.want {
				t.Errorf("%s in pieces of %d: got %+v, want %+v", c.name, most, got, c.want)
			}
		}
	}
}

func TestObserverReadsUnusualReplies(t *testing.T) {
	const usage = `"usage":{"input_tokens":3,"output_tokens":2,"input_tokens_details":{"cached_tokens":1}}`
	long, failure := strings.Repeat("x", 3*maxCarry), inference.Errorf(http.StatusBadGateway, "cut", "Cut.")
	for name, c := range map[string]struct {
		api   inference.API
		reply string
		want  seen
	}{
		"role only":       {inference.Chat, `data: {"delta":{"role":"assistant","content":"","tool_calls":[]}}` + "\n\n", seen{between: true}},
		"tool call, CRLF": {inference.Chat, `data:{"delta":{"tool_calls":[{}]}}` + "\r\n\r\n", seen{texts: 1, between: true}},
		"open event":      {inference.Chat, `data: {"delta":{"reasoning":"a"}}` + "\n", seen{texts: 1}},
		"chat error":      {inference.Chat, string(failure.Event(inference.Chat)), seen{failed: true, between: true}},
		"messages error":  {inference.Messages, string(failure.Event(inference.Messages)), seen{failed: true, ended: true, between: true}},
		"null after a count": {
			inference.Messages, `data: {"usage":{"input_tokens":1,"cache_read_input_tokens":2}}` + "\n\n" +
				`data: {"usage":{"output_tokens":4,"cache_read_input_tokens":null}}` + "\n\n", seen{usage: used(3, 4, 2), between: true},
		},
		"huge last event": {
			inference.Responses, "event: response.completed\n" + `data: {"response":{"id":"r","a":"` + long + `",` + usage + `},"type":"response.completed"}` + "\n\n",
			seen{usage: used(3, 2, 1), id: "r", ended: true, between: true},
		},
		"huge document":  {inference.Responses, `{"id":"r","a":"` + long + `",` + usage + `}`, seen{usage: used(3, 2, 1), id: "r"}},
		"no id":          {inference.Responses, `{` + usage + `}`, seen{usage: used(3, 2, 1)}},
		"usage in prose": {inference.Chat, `{"content":"\"usage\":{\"prompt_tokens\":9}"}`, seen{}},
	} {
		for _, most := range []int{0, 7, 32 << 10} {
			if got := observe(c.api, c.reply[0] != '{', []byte(c.reply), most); got != c.want {
				t.Errorf("%s in pieces of %d: got %+v, want %+v", name, most, got, c.want)
			}
		}
	}
}

func TestObservingWholeEventsDoesNotAllocate(t *testing.T) {
	for _, c := range captured {
		if body, events := fixture(t, c.name); events {
			var o Observer
			o.Reset(c.api, true)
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
		whole, split := observe(api, events, reply, 0), observe(api, events, reply, int(most))
		if len(reply) > maxCarry || !events && !hasOneShortUsage(reply) {
			return // Beyond what is carried between pieces.
		}
		if whole != split {
			t.Fatalf("whole %+v, split %+v", whole, split)
		}
	})
}

func hasOneShortUsage(document []byte) bool {
	var reply struct{ Usage json.RawMessage }
	return json.Unmarshal(document, &reply) == nil && len(reply.Usage) < seam/2 &&
		(len(reply.Usage) > 0 || len(document) < seam) && bytes.Count(document, []byte(`"usage"`)) <= 1
}

package soak_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/workload"
)

// api says where one API's replies have their text.
type api struct {
	path, text, delta string
}

var (
	chatAPI        = api{kit.ChatPath, "choices.0.message.content", "choices.0.delta.content"}
	completionsAPI = api{"/v1/completions", "choices.0.text", "choices.0.text"}
	responsesAPI   = api{"/v1/responses", "output.0.content.0.text", "delta"}
)

type object = map[string]any

// turn is a request, and the answer that an engine gave it with no router between.
type turn struct {
	api
	fields object
	answer string
}

func (t turn) body(more object) []byte {
	maps.Copy(more, t.fields)
	body, _ := json.Marshal(more) // It holds only text and numbers.
	return body
}

// conversations are one client's alone, so no other's answer can pass for one of theirs. They are
// repeated, or the routers' token caches would grow for as long as a soak lasts.
type conversations struct {
	usual [][]turn
	long  turn // its stream overfills the buffers of a slow reader's connection
}

func writeConversations(t *testing.T, oracle *sim.Engine, c *client, withLarge bool) conversations {
	text := workload.Text(c.random.Uint64())
	words := func(n int) string { return string(text.Append(nil, c.random.Uint64(), n)) }
	tokens := func() int { return 12 + c.random.IntN(20) }
	lastID := ""
	ask := func(a api, fields, forOracle object) turn {
		next := turn{api: a, fields: fields}
		reply, err := http.Post(oracle.URL()+a.path, "application/json", strings.NewReader(string(next.body(forOracle))))
		kit.Must(t, err)
		defer reply.Body.Close()
		var body json.RawMessage
		kit.Must(t, json.NewDecoder(reply.Body).Decode(&body))
		next.answer, lastID = gjson.GetBytes(body, a.text).Str, gjson.GetBytes(body, "id").Str
		if next.answer == "" {
			t.Fatalf("the oracle answered %s", body)
		}
		return next
	}
	chat := func(turns, systemWords int) (all []turn) {
		messages := []object{{"role": "system", "content": words(systemWords)}}
		for i := range turns {
			question := fmt.Sprintf("Start your answer with the code %s-%d,%s", c.key.Name, i, words(40))
			messages = append(messages, object{"role": "user", "content": question})
			all = append(all, ask(chatAPI, object{"messages": slices.Clone(messages), "max_tokens": tokens()}, object{}))
			messages = append(messages, object{"role": "assistant", "content": all[i].answer})
		}
		return all
	}

	responses := []turn{ask(responsesAPI, object{"input": words(80), "max_output_tokens": tokens()}, object{})}
	if c.fleet.kind != "sglang" || !c.fleet.split { // Its decoders cannot serve a follow-up.
		responses = append(responses, ask(responsesAPI, object{"input": words(20), "max_output_tokens": tokens()}, object{"previous_response_id": lastID}))
	}
	completion := ask(completionsAPI, object{"prompt": words(10 + c.random.IntN(300)), "max_tokens": tokens()}, object{})
	usual := [][]turn{chat(3, 100+c.random.IntN(600)), responses, {completion}}
	if withLarge {
		usual = append(usual, chat(1, 14_000))
	}
	return conversations{usual, ask(completionsAPI, object{"prompt": words(50), "max_tokens": 600}, object{})}
}

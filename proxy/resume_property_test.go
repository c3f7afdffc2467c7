package proxy_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

var (
	everyByte = flag.Bool("every-byte", false, "break each stream at every byte, and not at a sample of them")
	cutSeed   = flag.Uint64("cut-seed", 1, "of the prompts, and of the sample of places at which streams break")
)

const completionsPath = "/v1/completions"

type members = map[string]any

// answerKind is one sort of request. The simulator is greedy if a request names no temperature, but the router cannot
// know that, so any wrong token that it sends to the second replica shows in the answer.
type answerKind struct {
	name, prompt string
	limit        int // none if 0
	sampling     members
	stops        bool // at a stop string
	tools        bool
	grammar      bool
	chatOnly     bool // completions have no parsers
	split        bool // it is tried on a disaggregated fleet even without -every-byte
}

const (
	unusual  = "Use unusual characters. "
	thinking = "Think before you answer. "
	calling  = "Explain before you call. Call the tool add with {\"a\":\"é\"}\nCall the tool now"
)

var (
	sampled     = members{"temperature": 1}
	answerKinds = []answerKind{
		{name: "text", prompt: unusual, limit: 12},
		{name: "reasoning", prompt: thinking + unusual + "Stop when you are done.", chatOnly: true},
		{name: "stop string", prompt: unusual, limit: 40, stops: true, split: true},
		{name: "grammar", grammar: true},
		{name: "calls", prompt: unusual + calling, tools: true, chatOnly: true},
		// A sample cannot be generated again, so these complete only if the second replica is given the answer's start.
		{name: "sampled", prompt: unusual, limit: 8, sampling: sampled, split: true},
		{name: "sampled with text held back", limit: 6, sampling: members{"temperature": 1, "stop": " zz", "stop_sequences": []string{" zz"}}},
		{name: "sampled calls", prompt: thinking + calling, tools: true, chatOnly: true, sampling: sampled, split: true},
		{name: "seeded", prompt: unusual, limit: 8, sampling: members{"temperature": 1, "seed": 7}},
	}
)

// body returns the streamed request on one API.
func (k answerKind) body(path, stop string) string {
	text := fmt.Sprintf("Question %d. %s", *cutSeed, k.prompt)
	schema := members{"type": "object", "properties": members{"é": members{"type": "string"}}}
	messages := []members{{"role": "user", "content": text}}
	var body members
	var tools []members
	limitName, stopName := "max_tokens", "stop"
	formatName, format := "response_format", members{"type": "json_schema", "json_schema": members{"name": "n", "schema": schema}}
	for _, name := range []string{"add", "now"} {
		tools = append(tools, map[string]members{
			kit.ChatPath:  {"type": "function", "function": members{"name": name, "parameters": members{"type": "object"}}},
			messagesPath:  {"name": name, "input_schema": members{"type": "object"}},
			responsesPath: {"type": "function", "name": name, "parameters": members{"type": "object"}},
		}[path])
	}
	switch path {
	case kit.ChatPath:
		body = members{"messages": messages, "stream_options": members{"include_usage": true}}
	case completionsPath:
		body = members{"prompt": text, "stream_options": members{"include_usage": true}}
	case messagesPath:
		body, stopName = members{"messages": messages, "max_tokens": 200}, "stop_sequences"
		formatName, format = "output_config", members{"format": members{"type": "json_schema", "schema": schema}}
	case responsesPath:
		body, limitName = members{"input": text}, "max_output_tokens"
		formatName, format = "text", members{"format": members{"type": "json_schema", "name": "n", "schema": schema}}
	}
	body["model"], body["stream"] = sim.DefaultModel, true
	maps.Copy(body, k.sampling)
	if k.limit > 0 {
		body[limitName] = k.limit
	}
	if stop != "" {
		body[stopName] = []string{stop}
	}
	if k.tools {
		body["tools"] = tools
	}
	if k.grammar {
		body[formatName] = format
	}
	data, _ := json.Marshal(body) // It holds only text and numbers.
	return string(data)
}

// resumeCase is one request to one sort of fleet.
type resumeCase struct {
	answerKind
	engine, path string
}

func (c resumeCase) samples() bool { return c.sampling != nil && c.sampling["seed"] == nil }

func (c resumeCase) exists() bool {
	hasSeed := c.path != messagesPath && (c.path != responsesPath || c.engine == "vllm")
	return (!c.chatOnly || c.path != completionsPath) && (hasSeed || c.sampling["seed"] == nil)
}

// resumable reports whether a stream must be completed, where this much of it was sent before the fault.
func (c resumeCase) resumable(sent *streamedAnswer, faults sim.Faults, want *streamedAnswer) bool {
	if c.samples() { // It may be a whole sample, whose tokens no engine can count again, or end in half a character.
		return (sent.finish == "" || faults.AbortAfter > 0) && !strings.HasSuffix(sent.transcript(), "\uFFFD")
	}
	// An abort flushes what the detokenizer holds, which may be the start of the stop string or half a character.
	return faults.AbortAfter == 0 || strings.HasPrefix(want.transcript(), sent.transcript())
}

// breaks returns the ways to break a stream whose whole body and number of tokens are given.
func (c resumeCase) breaks(body string, tokens int) (all []sim.Faults) {
	random := rand.New(rand.NewPCG(*cutSeed, uint64(len(body))))
	chosen := func(oneIn int) bool { return *everyByte || random.IntN(oneIn) == 0 }
	for at := 1; at <= len(body); at++ {
		if strings.HasSuffix(body[:at], "\n\n") || chosen(1000) {
			all = append(all, sim.Faults{CutAtByte: at})
		}
	}
	for events := 1; events < strings.Count(body, "\n\n"); events++ {
		if chosen(12) {
			all = append(all, sim.Faults{ErrorAfter: events}, sim.Faults{EndAfter: events})
		}
	}
	for n := 1; n <= tokens; n++ {
		// SGLang's Messages passes an aborted answer off as a whole one, which no router can tell.
		if chosen(12) && (c.engine != "sglang" || c.path != messagesPath) {
			all = append(all, sim.Faults{AbortAfter: n})
		}
	}
	return all
}

// judge returns what is wrong with a client's reply, where the first replica sent first and the answer should be want.
func (c resumeCase) judge(reply kit.Reply, first string, faults sim.Faults, want *streamedAnswer) (problems []string, whole bool) {
	got, sent := readStream(c.path, reply.Body, reply.Err != nil), readStream(c.path, first, true)
	if reply.Status != http.StatusOK {
		got = &streamedAnswer{failed: true}
	}
	whole = reply.Err == nil && !got.failed
	switch {
	case !whole:
		got.require(!c.resumable(sent, faults, want), "it could have been resumed")
		got.require(strings.HasPrefix(sent.transcript(), got.transcript()) || strings.HasPrefix(want.transcript(), got.transcript()),
			"it failed after %q, which no replica should have sent", got.transcript())
	case c.samples():
		delivered := sent.transcript()
		if faults.AbortAfter > 0 { // A chat's last text comes with the abort, and is not delivered.
			delivered = readStream(c.path, first[:max(0, strings.Index(first, `"finish_reason":"abort"`))], true).transcript()
		}
		got.require(strings.HasPrefix(got.transcript(), delivered), "%q does not start with %q", got.transcript(), delivered)
		got.require(got.outline() == want.outline(), "got  %s\nwant one like %s", got.result(), want.result())
	default:
		got.require(got.result() == want.result(), "got  %s\nwant %s", got.result(), want.result())
	}
	got.require(!whole || got.ended, "it has no last event, and no error")
	got.require(!got.unsigned || want.unsigned, "a thinking block lacks its signature")
	return got.problems, whole
}

func (c resumeCase) run(t *testing.T, f *fragileFleet, oracle *sim.Engine) {
	direct := func(body string) *streamedAnswer {
		return readStream(c.path, f.Do(t.Context(), http.MethodPost, oracle.URL()+c.path, body).OK(t).Body, false)
	}
	body := c.body(c.path, "")
	if c.stops { // It starts and ends inside tokens.
		text := []rune(direct(body).last().text)
		body = c.body(c.path, string(text[len(text)/4:][:7]))
	}
	want := direct(body)
	if want.problems != nil || !want.ended || c.stops && want.output >= int64(c.limit) {
		t.Fatalf("the engine's own answer is %s, with problems %q", want.result(), want.problems)
	}
	_, unbroken := f.post(t, c.path, body, sim.Faults{})
	breaks, whole, failures := append(c.breaks(unbroken, int(want.output)), sim.Faults{}), 0, 0
	for _, faults := range breaks {
		reply, first := f.post(t, c.path, body, faults)
		problems, completed := c.judge(reply, first, faults, want)
		if completed {
			whole++
		}
		if problems == nil {
			continue
		}
		if !completed {
			problems = append(problems, f.refusal())
		}
		t.Errorf("with %+v: %s", faults.StreamFaults, strings.Join(problems, "\n"))
		t.Logf("request: %s\nfirst stream:\n%s\nreply (%v):\n%s", body, first, cmp.Or[any](reply.Err, reply.Status), reply.Body)
		failures++
		if failures == 3 {
			t.FailNow()
		}
	}
	t.Logf("%d of %d completed, and the rest failed visibly", whole, len(breaks))
}

func TestABrokenStreamGivesItsAnswerOrFailsVisibly(t *testing.T) {
	for _, engine := range []string{"vllm", "sglang"} {
		for _, shape := range []string{"converged", "split"} {
			for _, path := range []string{kit.ChatPath, completionsPath, messagesPath, responsesPath} {
				t.Run(engine+" "+shape+" "+strings.Split(path, "/")[2], func(t *testing.T) {
					t.Parallel()
					f, oracle := startFragile(t, engine, shape == "split"), kit.Sim(t, sim.Config{Engine: engine})
					for _, kind := range answerKinds {
						if c := (resumeCase{kind, engine, path}); c.exists() && (shape != "split" || c.split || *everyByte) {
							t.Run(kind.name, func(t *testing.T) { c.run(t, f, oracle) })
						}
					}
					f.WaitIdle()
				})
			}
		}
	}
}

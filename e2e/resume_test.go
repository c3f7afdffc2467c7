//go:build e2e && linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

var (
	plainTask = task{name: "greedy", prompt: "What is a river? Answer in one sentence.", limit: 64}
	// The model runs on past this limit.
	storyTask  = task{name: "limit", prompt: "Write a long story about a baker.", limit: 16}
	schemaTask = task{name: "schema", prompt: "Describe a grey cat called Olga.", limit: 64, again: true, schema: params{
		"type": "object", "required": []string{"name", "asleep"}, "additionalProperties": false,
		"properties": params{"name": params{"enum": []string{"Olga the grey", "Ivan the red"}}, "asleep": params{"type": "boolean"}},
	}}
	otherTasks = []task{
		storyTask, schemaTask,
		{name: "sampled", prompt: storyTask.prompt, limit: 16, temperature: 1},
		// The answer has most of the first, and then the second.
		{name: "stop", prompt: plainTask.prompt, limit: 64, stop: []string{"to the sea", "often carrying"}},
		{name: "multi-byte", prompt: "Repeat this: Grüße, 世界和平 🙂🙂 café", limit: 24},
	}
)

// cutFlags suit a router of which every request loses a stream.
var cutFlags = []string{"--routing", "rr", "--retry-budget", "1", "--health-failures", "1000"}

func TestResumeVLLM(t *testing.T) { checkResuming(t, vllm) }

func TestResumeSGLang(t *testing.T) {
	checkResuming(t, sglang.withArgs("--grammar-backend", "xgrammar"))
}

func checkResuming(t *testing.T, spec engineSpec) {
	buildWarmgate(t)
	b, engines := newBreaker(t), startEngines(t, spec, spec)
	b.route(t, engines...)
	b.cut(t, plainTask, 20)
	for _, k := range otherTasks {
		b.cut(t, k, 3)
	}
	first, second := engines[0], engines[1]
	t.Run("SIGSTOP", func(t *testing.T) {
		defer func() { _ = syscall.Kill(-first.pid, syscall.SIGCONT) }()
		b.lose(t, first, second, func() { _ = syscall.Kill(-first.pid, syscall.SIGSTOP) })
	})
	t.Run("SIGKILL", func(t *testing.T) { b.lose(t, first, second, first.kill) })
	t.Run("SIGTERM", func(t *testing.T) {
		first.restart(t)
		b.lose(t, second, first, func() { _ = syscall.Kill(second.pid, syscall.SIGTERM) })
	})
}

var toolTask = task{name: "reasoning and tools", prompt: "What is the weather like?", limit: 128, tool: params{
	"type": "object", "properties": params{"town": params{"type": "string"}, "days": params{"type": "integer"}},
}}

// These have the model that install.sh has taught to reason and to call a tool.
var (
	vllmScripted   = vllm.withArgs("--model", "scripted", "--reasoning-parser", "qwen3", "--enable-auto-tool-choice", "--tool-call-parser", "hermes")
	sglangScripted = sglang.withArgs("--model-path", "scripted", "--reasoning-parser", "qwen3", "--tool-call-parser", "qwen")
)

func TestResumeReasoningAndTools(t *testing.T) {
	buildWarmgate(t)
	installed(t, "scripted")
	b := newBreaker(t)
	for _, e := range startEngines(t, vllmScripted, sglangScripted) {
		t.Run(e.spec.kind, func(t *testing.T) {
			b.route(t, e, e) // It loses only connections, so it can stand for both replicas.
			b.cut(t, toolTask, 20)
		})
	}
}

func TestResumePrefillDecodeVLLM(t *testing.T) {
	buildWarmgate(t)
	newBreaker(t).cutHandoffs(t, startEngines(t, vllmAs("kv_producer"), vllmAs("kv_consumer")))
}

// cutHandoffs has the one decoder stand for two.
func (b *breaker) cutHandoffs(t *testing.T, engines []*engine) {
	p := &pair{fleet: &fleet{}, prefill: engines[0], decoder: b.before(t, engines[1]), faults: nixlFaults, cacheUsage: "vllm:kv_cache_usage_perc"}
	p.route(t, append(cutFlags, "--decode", b.before(t, engines[1]).url+",name=again")...)
	b.router = p.router
	b.cut(t, storyTask, 3)
	if local := p.localPrefills(t); local > 0 {
		t.Errorf("the decoder computed %d prompts itself", local)
	}
	p.checkNothingStranded(t)
}

// llama.cpp generates the whole answer again.
func TestResumeLlamaCpp(t *testing.T) {
	buildWarmgate(t)
	b := newBreaker(t)
	b.flags = sharedCache // Its Messages API takes no salt.
	b.route(t, startEngines(t, llamacpp, llamacpp)...)
	k := plainTask
	k.again, k.unnumbered = true, true
	b.cut(t, k, 4)
}

// A breaker breaks the streams of all APIs at once, and compares each answer with the uninterrupted one.
type breaker struct {
	tap
	sdks   map[string]*sdk // by API
	flags  []string        // the router's, besides cutFlags
	router *router

	mu    sync.Mutex
	gaps  []time.Duration
	whole map[string]uninterrupted // by API and task
}

type uninterrupted struct {
	final
	events []gjson.Result // as the engine sent them
}

func newBreaker(t *testing.T) *breaker {
	b := &breaker{sdks: map[string]*sdk{}, whole: map[string]uninterrupted{}}
	for _, a := range apis {
		b.sdks[a.name] = startSDK(t)
	}
	return b
}

func (b *breaker) route(t *testing.T, engines ...*engine) {
	var tapped []*engine
	for i, e := range engines {
		tapped = append(tapped, b.before(t, e))
		tapped[i].process = &process{name: string(rune('a' + i))}
	}
	b.router = startRouter(t, tapped, slices.Concat(cutFlags, b.flags)...)
	clear(b.whole)
}

func (b *breaker) onEveryAPI(t *testing.T, check func(*testing.T, api)) {
	var clients sync.WaitGroup
	for _, a := range apis {
		clients.Go(func() { t.Run(a.name, func(t *testing.T) { check(t, a) }) })
	}
	clients.Wait()
	if gaps := slices.Sorted(slices.Values(b.gaps)); len(gaps) > 0 {
		t.Logf("%d broken streams; the longest wait in each was %v at the median and %v at most",
			len(gaps), gaps[len(gaps)/2].Round(time.Millisecond), gaps[len(gaps)-1].Round(time.Millisecond))
	}
	b.gaps = nil
}

func (b *breaker) uninterrupted(t *testing.T, r *router, a api, k task) uninterrupted {
	b.mu.Lock()
	whole, known := b.whole[a.name+k.name]
	b.mu.Unlock()
	if known {
		return whole
	}
	tr := b.newTrial(nil)
	h := b.sdks[a.name].perform(t, r.alice, a, k, tr, nil)
	whole = uninterrupted{a.finalOf(h.ok(t)), tr.recorded()[0]}
	t.Logf("uninterrupted, in %d events and with a longest wait of %v: %#v", len(whole.events), h.gap.Round(time.Millisecond), whole.final)
	parsed := whole.reasoning != "" && strings.Count(whole.calls, toolName) == 2
	if whole.text == "" || whole.completion == 0 || k.tool != nil && a.name != completions.name && !parsed {
		t.Fatal("there is no answer to break")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.whole[a.name+k.name] = whole
	return whole
}

// cut cuts each API's connection at so many seeded points, each in another event.
func (b *breaker) cut(t *testing.T, k task, points int) {
	t.Run(k.name, func(t *testing.T) {
		b.onEveryAPI(t, func(t *testing.T, a api) {
			whole := b.uninterrupted(t, b.router, a, k)
			random := rand.New(rand.NewPCG(uint64(len(a.name)), uint64(len(k.name))))
			order := random.Perm(len(whole.events) - 1)
			for i := range points {
				point := breakPoint{1 + order[i%len(order)], random.Float64()}
				t.Run(fmt.Sprint("after ", point.events), func(t *testing.T) {
					tr := b.newTrial(&point)
					h := b.sdks[a.name].perform(t, b.router.alice, a, k, tr, nil)
					defer func() {
						if t.Failed() {
							t.Logf("the engines sent %s", tr.recorded())
						}
					}()
					b.checkAnswer(t, b.router, a, k, h, whole)
					checkContinued(t, k, generated(h.events), tr.recorded())
				})
			}
		})
	})
}

// lose runs all four streams on one engine, and strikes it once each has had some text.
func (b *breaker) lose(t *testing.T, victim, survivor *engine, strike func()) {
	k := task{name: "long", prompt: storyTask.prompt, limit: 96}
	r := startRouter(t, []*engine{victim, b.before(t, survivor)}, "--stream-idle-timeout", "2m")
	drain := func(method string, e *engine) {
		r.admin.fetch(t, method, "/api/v1/replicas/"+e.name+"/drain", "").ok(t)
	}
	drain(http.MethodPost, victim)
	t.Run("uninterrupted", func(t *testing.T) { b.onEveryAPI(t, func(t *testing.T, a api) { b.uninterrupted(t, r, a, k) }) })
	drain(http.MethodDelete, victim)
	drain(http.MethodPost, survivor)

	var running, clients sync.WaitGroup
	running.Add(len(apis))
	clients.Go(func() {
		b.onEveryAPI(t, func(t *testing.T, a api) {
			isRunning, tr := sync.OnceFunc(running.Done), b.newTrial(nil)
			defer isRunning()
			var delivered string
			after := 40 + rand.New(rand.NewPCG(uint64(len(a.name)), uint64(len(t.Name())))).IntN(40)
			h := b.sdks[a.name].perform(t, r.alice, a, k, tr, func(events []gjson.Result) {
				if text := generated(events); delivered == "" && len(text) > after {
					delivered = text
					isRunning()
				}
			})
			b.checkAnswer(t, r, a, k, h, b.uninterrupted(t, r, a, k))
			streams := tr.recorded()
			if len(streams) == 0 && victim.spec.kind == sglang.kind && strings.Contains(t.Name(), "SIGTERM") {
				t.Log("SGLang finished the answer before it ended")
			} else if len(streams) != 1 || !strings.HasSuffix(generated(h.events)[strings.LastIndex(delivered, " "):], generated(streams[0])) {
				t.Errorf("the survivor did not go on from %q: it sent %v", delivered, streams)
			}
		})
	})
	running.Wait()
	drain(http.MethodDelete, survivor)
	strike()
	clients.Wait()
	r.awaitStatus(t, survivor, "in_flight", "0")
	if late := r.admin.metric(t, "warmgate_moves_total", "cause=engine_timeout"); late > 0 {
		t.Errorf("%d streams moved only at stream-idle-timeout", late)
	}
}

func (b *breaker) checkAnswer(t *testing.T, r *router, a api, k task, h heard, whole uninterrupted) {
	t.Helper()
	if h.err != "" {
		t.Fatalf("%s after %q: %s", h.err, generated(h.events), h.body.Raw)
	}
	b.mu.Lock()
	b.gaps = append(b.gaps, h.gap)
	b.mu.Unlock()
	checkEvents(t, h.reply)
	have, want := a.finalOf(h.reply), whole.final
	// SGLang drops text that reaches its parser together with the start of a tool call. checkContinued shows that the router drops none.
	if k.tool != nil && a.name != completions.name && have.text != want.text && (strings.HasPrefix(want.text, have.text) || strings.HasPrefix(have.text, want.text)) {
		t.Logf("the text before the calls is %q, and was %q", have.text, want.text)
		have.text = want.text
	}
	switch {
	case k.temperature > 0:
		atLimit := strings.Contains(have.ending, "length") || strings.Contains(have.ending, "max_")
		if have.prompt != want.prompt || have.text == "" || have.completion > int64(k.limit) || atLimit && have.completion != int64(k.limit) {
			t.Errorf("resumed %#v, with a prompt of %d tokens and a limit of %d", have, want.prompt, k.limit)
		}
	case have.text != want.text && k.tool == nil:
		explainDifference(t, r.alice, a, k, have.text, want.text)
	case have != want:
		t.Errorf("resumed       %#v\nuninterrupted %#v", have, want)
	}
}

// checkContinued requires that an engine generated no more of the delivered text again than its last word,
// and what may begin a stop string or is in a tool call. Generating all of it again would give the same answer.
func checkContinued(t *testing.T, k task, answer string, streams [][]gjson.Result) {
	t.Helper()
	// SGLang's chats have a line break between two tool calls, which its other APIs leave out.
	oneLine := strings.NewReplacer("\n", "").Replace
	answer, delivered, later := oneLine(answer), oneLine(generated(streams[0])), streams[1:]
	if delivered == answer && (len(later) == 0 || k.temperature > 0) {
		return // The router has ended the answer itself, which it also does when a sample picks another last word at its limit.
	}
	if len(later) == 0 {
		t.Fatalf("no engine was asked for the rest of %q", delivered)
	}
	rest := oneLine(generated(later[len(later)-1]))
	from := len(answer) - len(rest)
	if !strings.HasSuffix(answer, rest) || from > len(delivered) {
		t.Fatalf("%q is not made of %q and %q", answer, delivered, rest)
	}
	repeated := delivered[from:]
	if k.tool != nil {
		repeated, _, _ = strings.Cut(repeated, `{"`)
	}
	words := 1
	for _, stop := range k.stop {
		words = max(words, 1+strings.Count(stop, " "))
	}
	if !k.again && strings.Count(strings.TrimSpace(repeated), " ") >= words {
		t.Errorf("after %q, %d streams were asked for, and the last repeated %q", delivered, len(later), repeated)
	}
}

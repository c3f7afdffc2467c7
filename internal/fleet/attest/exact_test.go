package attest_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestPredictionsEqualTheEnginesCounts(t *testing.T) {
	for name, c := range map[string]struct {
		engine sim.Config
		local  bool
		tokens string
	}{
		"vllm":               {sim.Config{}, true, "local"},
		"vllm arrays":        {sim.Config{EventForm: "array"}, true, "local"},
		"vllm render":        {sim.Config{Render: true}, false, "render"},
		"vllm tokenize":      {sim.Config{}, false, "tokenize"},
		"vllm ranks":         {sim.Config{Ranks: 2}, true, "local"},
		"sglang":             {sim.Config{Engine: "sglang"}, true, "local"},
		"sglang arrays":      {sim.Config{Engine: "sglang", EventForm: "array"}, false, "tokenize"},
		"sglang small pages": {sim.Config{Engine: "sglang", BlockSize: 1}, true, "local"},
		"sglang ranks":       {sim.Config{Engine: "sglang", Ranks: 2}, true, "local"},
		"trtllm":             {sim.Config{Engine: "trtllm"}, true, "local"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.engine.BlockSize = cmp.Or(c.engine.BlockSize, 16)
			c.engine.Blocks = 6000 / c.engine.BlockSize / max(c.engine.Ranks, 1)
			f := startExact(t, 2, c.engine, func(f *exactFleet) {
				if !c.local {
					withoutTokenizer(f)
				}
			})
			kit.Equal(t, "tokens; "+f.cache("a").Note, f.cache("a").Tokens, c.tokens)
			random, hits := rand.New(rand.NewPCG(1, 2)), 0
			chats := make([]*chat, 5)
			for i := range uint64(50) {
				at := random.IntN(len(chats))
				if chats[at] == nil || len(chats[at].messages) > 7 {
					chats[at] = newChat(i, "Be brief.")
				}
				f.settle()
				got := f.turn(chats[at])
				kit.Equal(t, "route", got.route, "exact")
				kit.Equal(t, "predicted", got.predicted, got.reported)
				hits += min(got.reported/100, 1)
			}
			if evicted := f.cache("a").RemovedBlocks; hits < 15 || evicted == 0 {
				t.Errorf("%d hits and %d evictions show too little", hits, evicted)
			}
			kit.Equal(t, "metrics", f.Metric("warmgate_prediction_tokens_total", "predicted"), f.Metric("warmgate_prediction_tokens_total", "reported"))
			kit.Equal(t, "probes among the requests", f.Metric("warmgate_requests_total"), 50)
		})
	}
}

func eachPolicy(t *testing.T, test func(t *testing.T, start func(n int, engine sim.Config) *exactFleet)) {
	t.Run("exact", func(t *testing.T) {
		test(t, func(n int, engine sim.Config) *exactFleet { return startExact(t, n, engine) })
	})
	t.Run("prefix", func(t *testing.T) {
		test(t, func(n int, engine sim.Config) *exactFleet {
			return startFleet(t, n, engine, func(f *exactFleet) { f.config.Routing = "prefix" })
		})
	})
}

// load runs clients that each send questions under one system prompt, and returns how many each replica served.
func (f *exactFleet) load(system string, clients, each int) map[string]int {
	var mu sync.Mutex
	var running sync.WaitGroup
	served := map[string]int{}
	for client := range clients {
		running.Go(func() {
			for i := range each {
				reply := f.Post(kit.ChatPath, newChat(0, system).add("user", fmt.Sprint("Question ", client, i, clients)).body())
				kit.Equal(f.t, "status", reply.Status, http.StatusOK)
				mu.Lock()
				served[reply.Replica()]++
				mu.Unlock()
			}
		})
	}
	running.Wait()
	return served
}

func TestSharedSystemPromptIsSpreadAndANewReplicaGetsItsShare(t *testing.T) {
	eachPolicy(t, func(t *testing.T, start func(int, sim.Config) *exactFleet) {
		// Slow enough for the engines, not this process, to be where requests wait.
		engine := sim.Config{DecodeStep: 100 * time.Millisecond, PrefillRate: 50_000, Events: true}
		f := start(4, engine)
		system := words(rand.New(rand.NewPCG(3, 3)), 1000)
		f.load(system, 1, 1) // One replica starts as the only warm one.
		for replica, n := range f.load(system, 64, 4) {
			if n > 64*4*40/100 {
				t.Errorf("%s served %d of 256", replica, n)
			}
		}
		f.Admin(http.MethodPost, "/api/v1/replicas", `{"backend":"`+kit.Sim(t, engine).URL()+`,name=new"}`)
		kit.Must(t, f.WaitReady(t.Context(), 5))
		if n := f.load(system, 63, 5)["new"]; n < 63*5/10 {
			t.Errorf("the new replica served %d of 315", n)
		}
	})
}

func TestSecondTurnsLandOnTheirFirst(t *testing.T) {
	eachPolicy(t, func(t *testing.T, start func(int, sim.Config) *exactFleet) {
		f := start(3, sim.Config{})
		system := words(rand.New(rand.NewPCG(4, 4)), 100)
		chats, first := make([]*chat, 8), make([]string, 8)
		for i := range chats {
			chats[i] = newChat(uint64(i), system)
			chats[i].fields = `"tools":[{"type":"function","function":{"name":"f","description":"Does it.","parameters":{"type":"object"}}}],`
			// Drained in turn, so that the chats lie on all replicas.
			for j := range 3 {
				method := map[bool]string{true: http.MethodDelete, false: http.MethodPost}[j == i%3]
				f.Admin(method, fmt.Sprintf("/api/v1/replicas/%c/drain", 'a'+j), "").OK(t)
			}
			first[i] = f.turn(chats[i]).replica
		}
		for j := range 3 {
			f.Admin(http.MethodDelete, fmt.Sprintf("/api/v1/replicas/%c/drain", 'a'+j), "").OK(t)
		}
		if f.config.Routing == "exact" {
			f.settle()
		}
		for i, c := range slices.Backward(chats) {
			got := f.turn(c)
			kit.Equal(t, "replica and route", got.replica+" "+got.route, first[i]+" "+f.config.Routing)
		}
	})
}

func TestNoCreditPastADifferentImage(t *testing.T) {
	eachPolicy(t, func(t *testing.T, start func(int, sim.Config) *exactFleet) {
		f := start(1, sim.Config{})
		random := rand.New(rand.NewPCG(5, 5))
		before, after := words(random, 100), words(random, 1000)
		ask := func(image string) served {
			if f.config.Routing == "exact" {
				f.settle()
			}
			got, _ := f.send(kit.ChatPath, newChat(0, before).add("user", []map[string]any{
				{"type": "image_url", "image_url": map[string]string{"url": "data:image/png;base64," + image}}, {"type": "text", "text": after},
			}).body())
			return got
		}
		ask("AAAA")
		same, other := ask("AAAA"), ask("BBBB")
		if other.predicted == 0 || other.predicted > other.reported || same.predicted < 3*other.predicted {
			t.Errorf("the same image: %+v; another: %+v", same, other)
		}
	})
}

func TestAdaptersAndSaltsHaveCachesOfTheirOwn(t *testing.T) {
	f := startExact(t, 1, sim.Config{Adapters: []string{"sql"}, Models: []string{sim.DefaultModel, "alias"}})
	body := newChat(0, words(rand.New(rand.NewPCG(6, 6)), 100)).add("user", "Hi").body()
	for _, c := range []struct {
		model string
		hit   bool
	}{
		{`"sim-model"`, false},
		{`"alias"`, true},
		{`"sql"`, false},
		{`"sql"`, true},
		{`"sim-model","cache_salt":"a"`, false},
		{`"sim-model","cache_salt":"a"`, true},
		{`"sim-model","cache_salt":"b"`, false},
	} {
		f.settle()
		got, _ := f.send(kit.ChatPath, strings.Replace(body, `"sim-model"`, c.model, 1))
		kit.Equal(t, c.model, fmt.Sprint(got.route, got.predicted, got.predicted > 0), fmt.Sprint("exact", got.reported, c.hit))
	}
}

func TestPromptsThatCannotBeKnownFallBackToPrefix(t *testing.T) {
	f := startExact(t, 3, sim.Config{})
	text := words(rand.New(rand.NewPCG(7, 7)), 300)
	for path, body := range map[string]string{
		"/v1/messages":   `{"model":"sim-model","max_tokens":2,"extra_key":"k","messages":[{"role":"user","content":"m` + text + `"}]}`,
		"/v1/responses":  `{"model":"sim-model","extra_key":"k","input":"r` + text + `"}`,
		"/v1/embeddings": `{"model":"sim-model","input":"e` + text + `"}`,
	} {
		first, _ := f.send(path, body)
		second, _ := f.send(path, body)
		kit.Equal(t, path, fmt.Sprint(second.route, second.replica, second.predicted > 0), fmt.Sprint("prefix", first.replica, true))
	}
	kit.Equal(t, "fall-backs", f.Metric("warmgate_cache_routed_total", `fallback="unsupported_request"`), 6)
}

func TestBurstWithOneNewPrefixSharesItsPrefill(t *testing.T) {
	f := startExact(t, 4, sim.Config{})
	for _, engine := range f.engines {
		engine.SetFaults(sim.Faults{Stall: true}) // No event can come.
	}
	body := newChat(0, words(rand.New(rand.NewPCG(8, 8)), 2000)).add("user", "Hi").body()
	for range 3 {
		f.Go(t.Context(), kit.ChatPath, body)
	}
	f.WaitMetric(3, "warmgate_in_flight_requests")
	if !slices.ContainsFunc(f.Status().Replicas, func(r admin.Replica) bool { return r.InFlight > 1 }) {
		t.Error("the burst was scattered")
	}
}

func TestSessionStaysOnItsReplica(t *testing.T) {
	f := startFleet(t, 3, sim.Config{}, func(f *exactFleet) { f.config.Routing, f.config.SessionHeader = "rr", "x-session-id" })
	first, _ := f.send(kit.ChatPath, kit.Chat, "X-Session-Id: one")
	other, _ := f.send(kit.ChatPath, kit.Chat, "X-Session-Id: two")
	kit.Equal(t, "sessions share a replica", first.replica == other.replica, false)
	for range 3 {
		got, _ := f.send(kit.ChatPath, kit.Chat, "X-Session-Id: one")
		kit.Equal(t, "replica and route", got.replica+got.route, first.replica+"session")
	}
	for _, engine := range f.engines {
		engine.SetFaults(sim.Faults{Stall: true})
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	for range 60 {
		running.Go(func() { f.Do(ctx, http.MethodPost, f.URL+kit.ChatPath, kit.Chat, "X-Session-Id: one") })
	}
	f.WaitMetric(60, "warmgate_in_flight_requests")
	if n := f.Replica(first.replica).InFlight; n > 40 {
		t.Errorf("one session put %d of 60 requests on one replica", n)
	}
}

func TestExplanation(t *testing.T) {
	f := startExact(t, 8, sim.Config{}, func(f *exactFleet) { f.config.MaxDecisions = 4 })
	c := newChat(1, "private words")
	first := f.turn(c)
	f.settle()
	f.engines[first.replica[0]-'a'].SetFaults(sim.Faults{Status: http.StatusServiceUnavailable})
	retried, _ := f.send(kit.ChatPath, c.add("user", "More").body(), "X-Request-Id: mine")

	for _, id := range []string{retried.id, retried.id + "-2", "mine"} {
		got := f.Admin(http.MethodGet, "/api/v1/requests/"+id, "").OK(t).Body
		kit.Equal(t, "attempts", gjson.Get(got, "attempts.#.[replica,policy,cause]").Raw,
			`[["`+first.replica+`","exact","engine_busy"],["`+retried.replica+`","exact",""]]`)
		kit.Equal(t, "outcome", gjson.Get(got, "[ended,status,offered,candidates.#,candidates.0.replica]").Raw, `[true,200,7,6,"`+retried.replica+`"]`)
		kit.Equal(t, "tokens", gjson.Get(got, "predicted_prompt_tokens").Raw, gjson.Get(got, "prompt_tokens").Raw)
		kit.Equal(t, "prompt text", strings.Contains(got, "private"), false)
	}
	for range 4 {
		f.Post(kit.ChatPath, kit.Chat).OK(t)
	}
	f.Admin(http.MethodGet, "/api/v1/requests/mine", "").Refused(t, http.StatusNotFound, "request_not_found")
}

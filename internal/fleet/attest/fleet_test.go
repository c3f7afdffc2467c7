package attest_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet/attest"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// exactFleet is a router in front of simulated engines that publish events.
type exactFleet struct {
	*kit.Router
	t       *testing.T
	engines []*sim.Engine
	config  config.Config
}

// startFleet gives the router the simulator's tokenizer, and does not wait for attestation.
func startFleet(t *testing.T, n int, engine sim.Config, tune ...func(*exactFleet)) *exactFleet {
	t.Helper()
	f := &exactFleet{t: t}
	var urls []string
	for range n {
		f.engines = append(f.engines, kit.Sim(t, engine))
		urls = append(urls, f.engines[len(urls)].URL())
	}
	f.config = kit.ExactConfig(t, urls...)
	for _, change := range tune {
		change(f)
	}
	f.Router = kit.StartReady(t, f.config)
	if f.config.Routing == "prefix" {
		kit.Eventually(t, "the caches' shapes are known", func() bool {
			return !slices.ContainsFunc(f.Status().Replicas, func(r admin.Replica) bool { return r.Cache == nil || r.Cache.Ranks == 0 })
		})
	}
	return f
}

func startExact(t *testing.T, n int, engine sim.Config, tune ...func(*exactFleet)) *exactFleet {
	t.Helper()
	engine.Events = true
	f := startFleet(t, n, engine, tune...)
	f.WaitExact()
	return f
}

func withoutTokenizer(f *exactFleet) { f.config.Tokenizers = nil }

func (f *exactFleet) cache(name string) attest.Report {
	if report := f.Replica(name).Cache; report != nil {
		return *report
	}
	return attest.Report{}
}

func (f *exactFleet) waitStep(step, reason string) attest.Report {
	f.t.Helper()
	var report attest.Report
	defer func() { f.t.Logf("the last report: %+v", report) }()
	kit.Eventually(f.t, "step "+step+" fails with "+reason, func() bool {
		report = f.cache("a")
		return report.Step == step && strings.Contains(report.Reason, reason)
	})
	return report
}

// settle waits until each index has seen every event of its engine.
func (f *exactFleet) settle() {
	f.t.Helper()
	for i, engine := range f.engines {
		name := string(rune('a' + i))
		kit.Eventually(f.t, "the index of "+name+" catches up", func() bool {
			ever, now := engine.CacheBlocks()
			report := f.cache(name)
			return report.StoredBlocks == int64(ever) && report.StoredBlocks-report.RemovedBlocks == int64(now)
		})
	}
}

// chat is a conversation that grows.
type chat struct {
	fields   string
	messages []map[string]any
	random   *rand.Rand
}

func newChat(seed uint64, system string) *chat {
	c := &chat{random: rand.New(rand.NewPCG(seed, 7))}
	return c.add("system", system)
}

func (c *chat) add(role string, content any) *chat {
	c.messages = append(c.messages, map[string]any{"role": role, "content": content})
	return c
}

func words(random *rand.Rand, n int) string {
	var text strings.Builder
	for range n {
		fmt.Fprintf(&text, "w%d ", random.IntN(1000))
	}
	return text.String()
}

func (c *chat) body() string {
	messages, _ := json.Marshal(c.messages)
	return fmt.Sprintf(`{"model":"sim-model","max_tokens":4,%s"messages":%s}`, c.fields, messages)
}

// served is how a request went.
type served struct {
	replica, route, id  string
	predicted, reported int
}

func (f *exactFleet) send(path, body string, headers ...string) (served, kit.Reply) {
	f.t.Helper()
	reply := f.Post(path, body, headers...).OK(f.t)
	predicted, _ := strconv.Atoi(reply.Header.Get("X-Warmgate-Cached-Tokens"))
	return served{
		reply.Replica(), reply.Header.Get("X-Warmgate-Route"), reply.Header.Get("X-Warmgate-Request-Id"),
		predicted, int(gjson.Get(reply.Body, "usage.prompt_tokens_details.cached_tokens").Int()),
	}, reply
}

// turn adds a question, sends the chat and adds the answer.
func (f *exactFleet) turn(c *chat) served {
	f.t.Helper()
	result, reply := f.send(kit.ChatPath, c.add("user", words(c.random, 120)).body())
	c.add("assistant", gjson.Get(reply.Body, "choices.0.message.content").Str)
	return result
}

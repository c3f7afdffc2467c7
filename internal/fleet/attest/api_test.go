package attest_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/fleet/attest"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const completionsPath = "/v1/completions"

func completion(seed uint64) string {
	return fmt.Sprintf(`{"model":"sim-model","max_tokens":2,"prompt":%q}`, words(rand.New(rand.NewPCG(seed, 1)), 100))
}

func TestStatusGivesEachAPIsRoutingAndEstimatesAreCalledSo(t *testing.T) {
	f := startExact(t, 1, sim.Config{})
	exact, prefix := attest.APIReport{Routing: "exact", Tokens: "local"}, attest.APIReport{Routing: "prefix", Fallback: "unsupported_request"}
	for api, want := range map[string]attest.APIReport{"chat": exact, "completions": exact, "responses": prefix, "messages": prefix} {
		kit.Equal(t, api, f.cache("a").APIs[api], want)
	}
	for path, want := range map[string]string{kit.ChatPath: "exact", "/v1/messages": "estimate"} {
		kit.Equal(t, path, f.Post(path, kit.Chat).OK(t).Header.Get("X-Warmgate-Prediction"), want)
	}
}

func TestWrongTemplateCostsOnlyChatsTheirExactRouting(t *testing.T) {
	f := startFleet(t, 1, sim.Config{Events: true, NoTokenize: true}, withFaults(sim.Faults{OtherTemplate: true}))
	report := f.waitStep("tokens", "--chat-template")
	kit.Equal(t, "advice "+report.Advice, strings.Contains(report.Advice, "chat_template.jinja"), true)
	kit.Equal(t, "chat", report.APIs["chat"], attest.APIReport{Routing: "prefix", Fallback: "tokens"})
	chat, _ := f.send(kit.ChatPath, kit.Chat)
	completed, _ := f.send(completionsPath, completion(1))
	kit.Equal(t, "routes", chat.route+" "+completed.route, "prefix exact")
}

func TestOwnTemplateIsNamedWhereTheEngineTokenizesInstead(t *testing.T) {
	report := startExact(t, 1, sim.Config{}, withFaults(sim.Faults{OtherTemplate: true})).cache("a")
	kit.Equal(t, "sources", report.APIs["chat"].Tokens+" "+report.APIs["completions"].Tokens, "tokenize local")
	kit.Equal(t, "note "+report.Note, strings.Contains(report.Note, "--chat-template") && strings.Contains(report.Note, "chat_template.jinja"), true)
}

func TestDriftOfOneAPILeavesTheOtherExact(t *testing.T) {
	f := startExact(t, 1, sim.Config{NoTokenize: true})
	f.engines[0].SetFaults(sim.Faults{OtherTemplate: true})
	kit.Eventually(t, "chats drift", func() bool {
		got, _ := f.send(kit.ChatPath, kit.Chat)
		return got.route == "prefix"
	})
	got, _ := f.send(completionsPath, completion(1))
	kit.Equal(t, "completions", got.route, "exact")
}

func TestStatusCountsHowOftenPredictionsHold(t *testing.T) {
	f := startExact(t, 1, sim.Config{})
	for range 3 {
		f.send(completionsPath, completion(1))
		f.settle()
	}
	f.engines[0].SetFaults(sim.Faults{ForgetCache: true})
	f.send(completionsPath, completion(1))
	f.WaitIdle()
	kit.Equal(t, "predictions", f.cache("a").Predictions, attest.Predictions{Equal: 3, TooHigh: 1})
}

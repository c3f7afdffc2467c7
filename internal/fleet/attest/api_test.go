package attest_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/fleet/attest"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	completionsPath = "/v1/completions"
	messagesPath    = "/v1/messages"
	responsesPath   = "/v1/responses"
)

func completion(seed uint64) string {
	return fmt.Sprintf(`{"model":"sim-model","max_tokens":2,"prompt":%q}`, words(rand.New(rand.NewPCG(seed, 1)), 100))
}

func TestStatusGivesEachAPIsRoutingAndEstimatesAreCalledSo(t *testing.T) {
	f := startExact(t, 1, sim.Config{})
	for _, api := range []string{"chat", "completions", "responses", "messages"} {
		kit.Equal(t, api, f.cache("a").APIs[api], attest.APIReport{Routing: "exact", Tokens: "local"})
	}
	const first = `{"model":"sim-model","input":"Hello"}`
	reply := f.Post(responsesPath, first).OK(t)
	kit.Equal(t, "a whole request", reply.Header.Get("X-Warmgate-Prediction"), "exact")
	followUp := fmt.Sprintf(`{"model":"sim-model","input":"More","previous_response_id":%q}`, gjson.Get(reply.Body, "id").Str)
	kit.Equal(t, "a follow-up", f.Post(responsesPath, followUp).OK(t).Header.Get("X-Warmgate-Prediction"), "")
	const unknown = `{"model":"sim-model","input":"Hello","extra_key":"k"}`
	kit.Equal(t, "an unknown prompt", f.Post(responsesPath, unknown).OK(t).Header.Get("X-Warmgate-Prediction"), "estimate")
	kit.Equal(t, "the next whole request", f.Post(responsesPath, first).OK(t).Header.Get("X-Warmgate-Prediction"), "exact")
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

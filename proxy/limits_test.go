package proxy_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing/tenant"
)

// withRules gives every tenant the rules, but for the one named "free".
func withRules(cfg config.Config, rules tenant.Rules) config.Config {
	cfg.TenantHeader, cfg.Tenants = "x-tenant", map[string]tenant.Rules{tenant.Default: rules, "free": {}}
	return cfg
}

func chatSaying(text, fields string) string {
	return `{"model":"sim-model","messages":[{"role":"user","content":"` + text + `"}]` + fields + `}`
}

func headerCount(t *testing.T, reply kit.Reply, name string) int {
	t.Helper()
	n, err := strconv.Atoi(reply.Header.Get(name))
	kit.Must(t, err)
	return n
}

func TestTenantHeaderIsBelievedOnlyWithAKeyAndOnlyOnce(t *testing.T) {
	cfg := withRules(kit.Config(t, kit.Sim(t, sim.Config{Instant: true}).URL()), tenant.Rules{RPM: 1})
	cfg.APIKeys = []config.APIKey{{Name: "gateway", Secret: "one"}}
	router := kit.StartReady(t, cfg)
	const key = "X-Api-Key: one"
	router.Post(kit.ChatPath, kit.Chat, "X-Tenant: a").Refused(t, http.StatusUnauthorized, "invalid_api_key")
	for _, headers := range [][]string{{key}, {key, "X-Tenant: a"}, {key, "X-Tenant: A"}, {key, "X-Tenant: Équipe 7"}} {
		router.Post(kit.ChatPath, kit.Chat, headers...).OK(t)
		router.Post(kit.ChatPath, kit.Chat, headers...).Refused(t, http.StatusTooManyRequests, "rpm_exceeded")
	}
	for _, value := range []string{"", "free, a", "free\r\nx-TENANT: a", "a\tb", "\xff", "a\u202e", strings.Repeat("a", tenant.MaxName+1)} {
		request := fmt.Sprintf("GET /v1/models HTTP/1.1\r\nHost: a\r\n%s\r\nX-Tenant: %s\r\n\r\n", key, value)
		router.Raw(request).Reply().Refused(t, http.StatusBadRequest, "invalid_tenant")
	}
}

func TestLimitsAreToldInEachAPIsHeadersAndChangeOnReload(t *testing.T) {
	cfg := withRules(kit.Config(t, kit.Sim(t, sim.Config{Instant: true}).URL()), tenant.Rules{RPM: 2, TPM: 50_000})
	router := kit.StartReady(t, cfg)
	body := chatSaying("Hi", `,"max_tokens":5,"stream":true`)
	openAI, anthropic := router.Post(kit.ChatPath, body).OK(t), router.Post("/v1/messages", body).OK(t)
	kit.Equal(t, "limit", headerCount(t, openAI, "x-ratelimit-limit-tokens"), 50_000)
	kit.Equal(t, "remaining", headerCount(t, openAI, "x-ratelimit-remaining-requests"), 1)
	kit.Equal(t, "reset", openAI.Header.Get("x-ratelimit-reset-requests"), "1m0s")
	kit.Equal(t, "remaining", headerCount(t, anthropic, "anthropic-ratelimit-requests-remaining"), 0)
	reset, err := time.Parse(time.RFC3339, anthropic.Header.Get("anthropic-ratelimit-tokens-reset"))
	kit.Must(t, err)
	kit.Equal(t, "reset is to come", reset.After(time.Now()), true)

	for _, path := range []string{kit.ChatPath, "/v1/messages"} {
		refusal := router.Post(path, body).Refused(t, http.StatusTooManyRequests, "rpm_exceeded")
		kit.Equal(t, "type", gjson.Get(refusal.Body, "error.type").Str, "rate_limit_error")
		millis := headerCount(t, refusal, "retry-after-ms")
		kit.Equal(t, "seconds", headerCount(t, refusal, "retry-after"), (millis+999)/1000)
		kit.Equal(t, "the wait is most of a minute", millis > 10_000 && millis <= 60_000, true)
	}
	kit.Equal(t, "with no limit", router.Post(kit.ChatPath, body, "X-Tenant: free").OK(t).Header.Get("x-ratelimit-limit-requests"), "")

	kit.Must(t, router.Reload(withRules(cfg, tenant.Rules{RPM: 3})))
	router.Post(kit.ChatPath, body).OK(t)
	router.Post(kit.ChatPath, body).Refused(t, http.StatusTooManyRequests, "rpm_exceeded")
}

func TestTokensAreSettledAsUsageShowsThem(t *testing.T) {
	engine := kit.Sim(t, sim.Config{Instant: true})
	router := kit.StartReady(t, withRules(kit.Config(t, engine.URL()), tenant.Rules{TPM: 50_000}))
	used := func() int {
		router.WaitIdle()
		return 50_000 - headerCount(t, router.Post("/tokenize", `{"prompt":"Hi"}`).OK(t), "x-ratelimit-remaining-tokens")
	}
	want := 0
	for _, maxTokens := range []int{3, 3000, 3} { // The last has a cached prompt.
		reply := router.Post(kit.ChatPath, chatSaying(strings.Repeat("word ", 100), fmt.Sprintf(`,"max_tokens":%d`, maxTokens))).OK(t)
		want += int(gjson.Get(reply.Body, "usage.total_tokens").Int())
		kit.Equal(t, "tokens", used(), want)
	}
	kit.Equal(t, "refused by the engine", router.Post(kit.ChatPath, `{"messages":7}`).Status, http.StatusBadRequest)
	router.Admin(http.MethodPost, "/api/v1/replicas/a/drain", "").OK(t)
	router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusServiceUnavailable, "no_ready_replica")
	router.Admin(http.MethodDelete, "/api/v1/replicas/a/drain", "").OK(t)
	kit.Equal(t, "after requests that no engine served", used(), want)
}

func TestOpenRequestsAreLimitedButNotByTheirMaxTokens(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	router := kit.StartReady(t, withRules(kit.Config(t, engine.URL()), tenant.Rules{TPM: 30_000, MaxInFlight: 20}))
	engine.SetFaults(sim.Faults{Stall: true})
	ctx, leave := context.WithCancel(t.Context())
	for range 20 {
		router.Go(ctx, kit.ChatPath, chatSaying("Hi", `,"max_tokens":32000`))
	}
	kit.Eventually(t, "all are open", func() bool { return router.Replica("a").InFlight == 20 })
	router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusTooManyRequests, "max_in_flight_exceeded")
	leave()
	router.WaitIdle()
	engine.SetFaults(sim.Faults{})
	router.Post(kit.ChatPath, kit.Chat).OK(t)
}

func TestPromptOverTheWholeLimitGets400ButNeverOnAnEstimate(t *testing.T) {
	engine := kit.Sim(t, sim.Config{Instant: true, Events: true})
	for _, routing := range []string{"exact", "prefix", "least-load"} {
		cfg := withRules(kit.ExactConfig(t, engine.URL()), tenant.Rules{TPM: 500})
		cfg.Routing = routing
		router := kit.StartReady(t, cfg)
		if routing == "exact" {
			router.WaitExact() // Its own requests are not limited.
		}
		large := chatSaying(strings.Repeat("word ", 600), `,"max_tokens":1`)
		router.Post(kit.ChatPath, chatSaying("Hi", `,"max_tokens":1`)).OK(t)
		router.Post(kit.ChatPath, large).Refused(t, http.StatusBadRequest, "request_over_tpm")
		router.Post(kit.ChatPath, chatSaying("Hi", `,"max_tokens":600`)).OK(t)
		router.Post(kit.ChatPath, chatSaying("Hi", `,"max_tokens":1,"user":"`+strings.Repeat("word ", 600)+`"`), "X-Tenant: b").OK(t)
		if routing != "exact" {
			router.Post(kit.ChatPath, chatSaying(strings.Repeat("-", 4000), `,"max_tokens":1`), "X-Tenant: c").OK(t)
		}
	}
}

func TestModelOutsideTheListDoesNotExist(t *testing.T) {
	small := kit.Sim(t, sim.Config{Instant: true, Models: []string{"small", "other-name"}, Adapters: []string{"mine", "theirs"}})
	big := kit.Sim(t, sim.Config{Instant: true, Models: []string{"big"}})
	cfg := withRules(kit.Config(t, small.URL(), big.URL()), tenant.Rules{Models: []string{"fast", "mine"}})
	cfg.Aliases = map[string]string{"fast": "small", "best": "big"}
	router := kit.StartReady(t, cfg)
	ask := func(model string) kit.Reply {
		return router.Post(kit.ChatPath, strings.Replace(kit.Chat, "sim-model", model, 1))
	}

	kit.Equal(t, "list", gjson.Get(router.Get("/v1/models").OK(t).Body, "data.#.id").Raw, `["fast","mine","small"]`)
	kit.Equal(t, "unlimited list", gjson.Get(router.Get("/v1/models", "X-Tenant: free").OK(t).Body, "data.#").Int(), 7)
	for _, model := range []string{"fast", "small", "mine", "fast:mine"} {
		ask(model).OK(t)
	}
	absent := ask("absent").Refused(t, http.StatusNotFound, "model_not_found").Body
	for _, model := range []string{"big", "best", "other-name", "theirs", "small:theirs"} {
		want := strings.Replace(absent, "absent", model, 1)
		kit.Equal(t, "request", ask(model).Body, want)
		kit.Equal(t, "entry", router.Get("/v1/models/"+model).Body, want)
	}
	router.Post(kit.ChatPath, `{"model":"small","lora\u005fpath":"theirs"}`).Refused(t, http.StatusBadRequest, "adapter_unsupported")

	id := gjson.Get(router.Post("/v1/responses", `{"model":"small","input":"Hi"}`).OK(t).Body, "id").Str
	kit.Must(t, router.Reload(withRules(kit.Config(t, small.URL()), tenant.Rules{Models: []string{"mine"}})))
	router.Post("/v1/responses", `{"input":"Hi"`+followUp(id)+`}`).Refused(t, http.StatusNotFound, "response_not_found")
	router.Post("/v1/responses", `{"input":"Hi"}`).Refused(t, http.StatusBadRequest, "model_required")
}

func TestTenantsOfOneKeyKeepTheirResponsesApart(t *testing.T) {
	for _, keys := range [][]config.APIKey{nil, {{Name: "gateway", Secret: "one"}}} {
		cfg := withRules(kit.Config(t, kit.Sim(t, sim.Config{Instant: true}).URL()), tenant.Rules{})
		cfg.APIKeys, cfg.MaxResponses = keys, 1
		router := kit.StartReady(t, cfg)
		const key = "X-Api-Key: one"
		forgotten, _ := createResponse(t, router, "", key, "X-Tenant: a")
		id, _ := createResponse(t, router, "", key, "X-Tenant: a")
		router.Get("/v1/responses/"+id, key, "X-Tenant: a").OK(t)
		for _, other := range [][]string{{key}, {key, "X-Tenant: b"}} {
			for _, id := range []string{id, forgotten} {
				router.Get("/v1/responses/"+id, other...).Refused(t, http.StatusNotFound, "response_not_found")
				router.Post("/v1/responses", `{"input":"Hi"`+followUp(id)+`}`, other...).Refused(t, http.StatusNotFound, "response_not_found")
			}
		}
	}
}

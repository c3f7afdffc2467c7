package proxy_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing/tenant"
)

const (
	tenantKey = "Authorization: Bearer team-secret"
	fourWords = `{"choices":[{"delta":{"content":" one two six ten"}}]}`
)

// thousandTokens is a prompt of about that many.
var thousandTokens = strings.Repeat("abc ", 1000)

func withTenants(cfg config.Config) config.Config {
	cfg.APIKeys = []config.APIKey{{Name: "team", Secret: "team-secret"}, {Name: "other", Secret: "other-secret"}}
	return cfg
}

func longChat(fields string) string {
	return fmt.Sprintf(`{"model":"sim-model","messages":[{"role":"user","content":%q}],%s}`, thousandTokens, fields)
}

// usedBy waits until the team has had that many requests, and returns its status.
func usedBy(t *testing.T, router *kit.Router, requests float64) admin.Tenant {
	t.Helper()
	router.WaitMetric(requests, "warmgate_tenant_requests_total", `tenant="team"`)
	return router.Status().Tenants[0]
}

func within(t *testing.T, what string, got, least, most int64) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s: got %d, want %d to %d", what, got, least, most)
	}
}

// hangUpAfter reads a stream until a line has the text, waits for ready, and leaves.
func hangUpAfter(t *testing.T, router *kit.Router, path, body, text string, ready func()) {
	t.Helper()
	conn := router.Raw(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: r\r\n%s\r\nContent-Length: %d\r\n\r\n%s", path, tenantKey, len(body), body))
	for lines := bufio.NewScanner(conn.In); text != "" && lines.Scan() && !strings.Contains(lines.Text(), text); {
		continue
	}
	ready()
	kit.Must(t, conn.Close())
}

func TestClientCannotDodgeItsCountByHangingUp(t *testing.T) {
	for _, mode := range []string{"rr", "least-load", "prefix"} {
		t.Run(mode, func(t *testing.T) {
			engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
				kit.Event(w, fourWords)
				kit.Event(w, fourWords)
				kit.Event(w, finishedChoice)
				<-r.Context().Done()
			})
			cfg := withTenants(kit.Config(t, engine.URL))
			cfg.Routing, cfg.AccessLog = mode, filepath.Join(t.TempDir(), "access.log")
			cfg.Tenants = map[string]tenant.Rules{"team": {Priority: tenant.High, RPM: 50}}
			router := kit.StartReady(t, cfg)
			hangUpAfter(t, router, kit.ChatPath, longChat(`"stream":true`), "finish_reason", func() {
				kit.Equal(t, "in flight", router.Status().Tenants[0].InFlight, 1)
			})
			team := usedBy(t, router, 1)
			within(t, "prompt", team.PromptTokens, 1000, 1030)
			within(t, "output", team.CompletionTokens, 8, 9)
			kit.Equal(t, "rules", fmt.Sprint(team.Priority, team.RPM.Limit, team.TPM, team.InFlight), "high50 <nil> 0")
			kit.Equal(t, "estimated", router.Metric("warmgate_tenant_tokens_total", `kind="completion"`, `source="estimate"`), float64(team.CompletionTokens))
			kit.Equal(t, "cancelled", router.Metric("warmgate_tenant_requests_total", `outcome="cancelled"`), 1)
			kit.Equal(t, "the engines' own counts", router.Metric("warmgate_tokens_total"), 0)

			kit.Must(t, router.Stop(t.Context()))
			line, err := os.ReadFile(cfg.AccessLog)
			kit.Must(t, err)
			kit.Equal(t, "log", gjson.GetBytes(line, "[tenant,usage.completion,usage.estimated,completion_tokens]").Raw, fmt.Sprintf(`["team",%d,"all"]`, team.CompletionTokens))
			explained, _ := router.Explain(gjson.GetBytes(line, "id").Str)
			kit.Equal(t, "explained", fmt.Sprint(explained.Tenant, explained.Usage.Completion), fmt.Sprint("team", team.CompletionTokens))
		})
	}
}

func TestImageOfACutStreamDoesNotCountByItsBytes(t *testing.T) {
	engine := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { kit.Event(w, fourWords) })
	router := kit.StartReady(t, withTenants(kit.Config(t, engine.URL)))
	image := `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + strings.Repeat("QUJD", 100_000) + `"}}`
	router.Post(kit.ChatPath, `{"stream":true,"messages":[{"role":"user","content":[`+image+`]}]}`, tenantKey)
	within(t, "prompt", usedBy(t, router, 1).PromptTokens, 500, 550)
}

func TestClientThatLeavesBeforeItsAnswerCountsByTime(t *testing.T) {
	engine := kit.NewMock(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	router := kit.StartReady(t, withTenants(kit.Config(t, engine.URL)))
	hangUpAfter(t, router, kit.ChatPath, longChat(`"stream":true`), "", func() {
		kit.Eventually(t, "the engine has the request", func() bool { return len(engine.Received()) == 1 })
	})
	team := usedBy(t, router, 1)
	within(t, "prompt", team.PromptTokens, 1000, 1030)
	kit.Equal(t, "a stream's output", team.CompletionTokens, 0)

	// An unmeasured replica is taken to need 0.65 s for this prompt, and 50 ms for each token after it.
	ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
	defer cancel()
	<-router.Go(ctx, kit.ChatPath, longChat(`"max_tokens":2,"n":3`), tenantKey)
	kit.Equal(t, "output", usedBy(t, router, 2).CompletionTokens, 6)
}

func TestRequestThatNoEngineWorkedOnCountsNothing(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	router := kit.StartReady(t, withTenants(kit.Config(t, engine.URL())))
	router.Post(kit.ChatPath, `{"model":"unknown"}`, tenantKey)
	router.Post("/tokenize", `{"model":"sim-model","prompt":"Hello"}`, tenantKey).OK(t)
	for _, faults := range []sim.Faults{{Status: http.StatusBadRequest}, {Status: http.StatusServiceUnavailable}, {Reset: true}} {
		engine.SetFaults(faults)
		router.Post(kit.ChatPath, kit.ChatStream, tenantKey)
	}
	team := usedBy(t, router, 5)
	kit.Equal(t, "tokens", team.PromptTokens+team.CompletionTokens, 0)
}

func TestCutStreamOfEachAPICountsItsPromptOnce(t *testing.T) {
	bodies := map[string]string{
		kit.ChatPath:      longChat(`"max_tokens":20,"stream":true`),
		"/v1/messages":    longChat(`"max_tokens":20,"stream":true`),
		"/v1/completions": fmt.Sprintf(`{"model":"sim-model","prompt":%q,"max_tokens":20,"stream":true}`, thousandTokens),
		"/v1/responses":   fmt.Sprintf(`{"model":"sim-model","input":%q,"max_output_tokens":20,"stream":true}`, thousandTokens),
	}
	check := func(t *testing.T, router *kit.Router, engine *sim.Engine, path string) {
		router.Post(path, bodies[path], tenantKey).OK(t)
		whole := usedBy(t, router, 1)
		kit.Equal(t, "whole output", whole.CompletionTokens, 20)
		kit.Equal(t, "estimated", router.Metric("warmgate_tenant_tokens_total", `source="estimate"`), 0)
		engine.SetFaults(sim.Faults{CutAfter: 10})
		router.Post(path, bodies[path], tenantKey)
		both := usedBy(t, router, 2)
		kit.Equal(t, "prompts", both.PromptTokens, 2*whole.PromptTokens)
		within(t, "cached", both.CachedTokens-whole.CachedTokens, whole.PromptTokens*9/10, whole.PromptTokens)
		within(t, "cut output", both.CompletionTokens-20, 5, 14)
	}
	for path := range bodies {
		t.Run(path, func(t *testing.T) {
			engine := kit.Sim(t, sim.Config{Events: true})
			cfg := withTenants(kit.ExactConfig(t, engine.URL()))
			cfg.Resumes = 0
			router := kit.StartReady(t, cfg)
			router.WaitExact()
			check(t, router, engine, path)
		})
	}
	t.Run("after a handoff", func(t *testing.T) {
		split := startSplit(t, sim.Config{}, 1, 1, func(f *splitFleet) {
			f.config = withTenants(f.config)
			f.config.Resumes = 0
		})
		check(t, split.Router, split.decoders[0].Engine, kit.ChatPath)
	})
}

func TestBackgroundResponseCountsItsOutputWhenItIsFirstRead(t *testing.T) {
	engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		state := `"status":"queued","usage":null`
		if r.Method == http.MethodGet {
			state = `"status":"completed","usage":{"input_tokens":1000,"output_tokens":77}`
		}
		_, _ = io.WriteString(w, `{"id":"r1","background":true,`+state+`}`)
	})
	router := kit.StartReady(t, withTenants(kit.Config(t, engine.URL)))
	router.Post("/v1/responses", fmt.Sprintf(`{"input":%q,"background":true}`, thousandTokens), tenantKey).OK(t)
	router.Get("/v1/responses/r1", tenantKey).OK(t)
	router.Get("/v1/responses/r1", tenantKey).OK(t)
	team := usedBy(t, router, 3)
	within(t, "prompt", team.PromptTokens, 1000, 1030)
	kit.Equal(t, "output", team.CompletionTokens, 77)
}

func TestEmbeddingsCountWithOrWithoutUsage(t *testing.T) {
	for reply, want := range map[string]int64{`{"data":[],"usage":{"prompt_tokens":900}}`: 900, `{"data":[]}`: 1003} {
		engine := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) })
		router := kit.StartReady(t, withTenants(kit.Config(t, engine.URL)))
		router.Post("/v1/embeddings", fmt.Sprintf(`{"input":%q}`, thousandTokens), tenantKey).OK(t)
		team := usedBy(t, router, 1)
		kit.Equal(t, reply, [2]int64{team.PromptTokens, team.CompletionTokens}, [2]int64{want, 0})
	}
}

func TestToolCallThatIsHeldBackCountsByTime(t *testing.T) {
	engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		kit.Event(w, fourWords)
		<-r.Context().Done()
	})
	router := kit.StartReady(t, withTenants(kit.Config(t, engine.URL)))
	hangUpAfter(t, router, kit.ChatPath, longChat(`"stream":true,"max_tokens":7,"tools":[]`), "ten", func() {
		time.Sleep(300 * time.Millisecond) // The wait is what is counted.
	})
	kit.Equal(t, "output", usedBy(t, router, 1).CompletionTokens, 7)
}

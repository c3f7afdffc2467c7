package proxy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing/tenant"
)

const asAnn, asBen = "Authorization: Bearer ann-secret", "Authorization: Bearer ben-secret"

func annAndBen(cfg *config.Config) {
	cfg.APIKeys = []config.APIKey{{Name: "ann", Secret: "ann-secret"}, {Name: "ben", Secret: "ben-secret"}}
}

func takenFor(engine string) func(*config.Config) {
	return func(cfg *config.Config) { cfg.Backends[0].Engine = engine }
}

// longPrompts has a request of some blocks for each API. No two share a block.
func longPrompts() map[string]string {
	text := strings.Repeat(" word", 200)
	return map[string]string{
		kit.ChatPath:      `{"model":"sim-model","max_tokens":2,"messages":[{"role":"user","content":"chat` + text + `"}]}`,
		"/v1/completions": `{"model":"sim-model","max_tokens":2,"prompt":"text` + text + `"}`,
		"/v1/messages":    `{"model":"sim-model","max_tokens":2,"messages":[{"role":"user","content":"turn` + text + `"}]}`,
		"/v1/responses":   `{"model":"sim-model","max_output_tokens":2,"input":"item` + text + `"}`,
	}
}

func cachedAndPredicted(reply kit.Reply) (cached, predicted int64) {
	const counts = "usage.[prompt_tokens_details.cached_tokens,input_tokens_details.cached_tokens,cache_read_input_tokens].0"
	return gjson.Get(reply.Body, counts).Int(), gjson.Parse(reply.Header.Get("X-Warmgate-Cached-Tokens")).Int()
}

// waitCacheShape waits until the router has read the size of a's cache, since it then forgets what it has sent there.
func waitCacheShape(t *testing.T, router *kit.Router) {
	t.Helper()
	kit.Eventually(t, "the cache's shape is known", func() bool {
		cache := router.Replica("a").Cache
		return cache != nil && cache.Ranks > 0
	})
}

func TestATenantFindsOnlyItsOwnPrompts(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		for _, routing := range []string{"exact", "prefix"} {
			cfg := kit.ExactConfig(t, kit.Sim(t, sim.Config{Engine: kind, Events: true}).URL())
			cfg.Routing = routing
			annAndBen(&cfg)
			router := kit.StartReady(t, cfg)
			if routing == "exact" {
				router.WaitExact()
			}
			waitCacheShape(t, router)
			for path, body := range longPrompts() {
				// Where the engine cannot keep tenants apart, the prediction says so too.
				shared := kind == "trtllm" && path != kit.ChatPath
				exact := routing == "exact" && (kind != "trtllm" || shared)
				for i, step := range []struct {
					as  string
					hit bool
				}{{asAnn, false}, {asBen, shared}, {asAnn, true}, {asBen, true}} {
					reply := router.Post(path, body, step.as).OK(t)
					cached, predicted := cachedAndPredicted(reply)
					what := fmt.Sprint(routing, path, " step ", i)
					kit.Equal(t, what+" hit", cached > 0, step.hit)
					kit.Equal(t, what+" exact", reply.Header.Get("X-Warmgate-Prediction") == "exact", exact)
					if !step.hit {
						kit.Equal(t, what+" prediction", predicted, 0)
						// The events of a prompt's blocks trail its reply.
						kit.Eventually(t, what+" is predicted", func() bool {
							cached, predicted := cachedAndPredicted(router.Post(path, body, step.as).OK(t))
							return predicted > 0 && (!exact || predicted == cached)
						})
					} else if predicted == 0 || exact && predicted != cached {
						t.Errorf("%s: predicted %d, and %d were cached", what, predicted, cached)
					}
				}
			}
		}
	})
}

func TestBothLegsCarryTheTenantsSalt(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 1, func(f *splitFleet) { annAndBen(&f.config) })
		for path, body := range longPrompts() {
			if kind == "trtllm" && path != kit.ChatPath {
				continue
			}
			send := func(as string) (salt string, cached int) {
				before := f.prefills[0].Stats().CachedTokens
				f.Post(path, `{"cache_salt":"pepper",`+body[1:], as).OK(t)
				f.waitQuiet()
				salt = gjson.Get(f.prefills[0].last().Body, "cache_salt").Str
				kit.Equal(t, path+": the decoder's salt", gjson.Get(f.decoders[0].last().Body, "cache_salt").Str, salt)
				return salt, f.prefills[0].Stats().CachedTokens - before
			}
			anns, _ := send(asAnn)
			bens, bensHit := send(asBen)
			again, annsHit := send(asAnn)
			if anns == bens || anns != again || bensHit != 0 || annsHit == 0 {
				t.Errorf("%s: salts %q, %q and %q; ben had %d tokens cached, and ann %d", path, anns, bens, again, bensHit, annsHit)
			}
		}
	})
}

func TestEachAttemptGetsWhatItsOwnEngineHeeds(t *testing.T) {
	busy := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	want := map[string]string{"vllm": `["cache_salt","priority"] [7]`, "llamacpp": `["cache_prompt"] []`, "generic": `[] []`}
	engines := map[string]*kit.Mock{}
	var specs []string
	for kind := range want {
		engines[kind] = kit.NewMock(t, busy)
		specs = append(specs, engines[kind].URL+",engine="+kind)
	}
	cfg := kit.Config(t, specs...)
	cfg.Retries = 2
	annAndBen(&cfg)
	kit.StartReady(t, cfg).Post(kit.ChatPath, `{"priority":3,"id_slot":0,"cache_prompt":true}`, asAnn, "X-Vllm-Priority: 7")
	for kind, engine := range engines {
		got := engine.Last()
		kit.Equal(t, kind, fmt.Sprint(gjson.Get(got.Body, "@keys").Raw, " ", got.Header["X-Vllm-Priority"]), want[kind])
	}
}

func TestAClientsSaltNeverReachesAnEngine(t *testing.T) {
	router, engine := mockRouter(t, nil, annAndBen)
	for _, path := range []string{kit.ChatPath, "/v1/embeddings", "/tokenize"} {
		router.Post(path, `{"cache_salt":"pepper"}`, asAnn).OK(t)
		kit.Equal(t, path, len(gjson.Get(engine.Last().Body, "cache_salt").Str), 32)
	}
}

func TestOnlyAHighTenantRaisesItsPriority(t *testing.T) {
	router, engine := mockRouter(t, nil, annAndBen, takenFor("vllm"), func(cfg *config.Config) {
		cfg.Tenants = map[string]tenant.Rules{"ann": {Priority: tenant.High}}
	})
	for as, want := range map[string]string{asAnn: "-1 [-1]", asBen: " []"} {
		router.Post(kit.ChatPath, `{"priority":-9}`, as, "x-vllm-PRIORITY: -9", "X-Vllm-Priority: -8").OK(t)
		got := engine.Last()
		kit.Equal(t, as, fmt.Sprint(gjson.Get(got.Body, "priority").Raw, " ", got.Header["X-Vllm-Priority"]), want)
	}
}

func TestEnginesGetTheSameBytesWhereAllShareACache(t *testing.T) {
	const body = `{"cache_salt":"pepper","id_slot":1,"messages":[{"content":[{"uuid":"cat"}]}]}`
	for _, kind := range []string{"vllm", "llamacpp"} {
		router, engine := mockRouter(t, nil, annAndBen, takenFor(kind), func(cfg *config.Config) {
			cfg.Tenants = map[string]tenant.Rules{tenant.Default: {Cache: "shared"}}
		})
		router.Post("/v1/messages", body, asAnn).OK(t)
		kit.Equal(t, "body", engine.Last().Body, body)
		kit.Equal(t, "status", router.Replica("a").Isolation, "")
	}
	router, engine := mockRouter(t, nil, takenFor("vllm"))
	router.Post(kit.ChatPath, `{"priority":-9}`, "X-Vllm-Priority: -8").OK(t)
	kit.Equal(t, "one tenant's priority", engine.Last().Body+engine.Last().Header.Get("X-Vllm-Priority"), `{"priority":-9}-8`)
}

func TestLlamaCppReusesNothingAndGetsNoMessages(t *testing.T) {
	router, _ := mockRouter(t, nil, annAndBen, takenFor("llamacpp"), func(cfg *config.Config) { cfg.Routing = "prefix" })
	for range 2 {
		reply := router.Post(kit.ChatPath, longPrompts()[kit.ChatPath], asAnn).OK(t)
		kit.Equal(t, "prediction", reply.Header.Get("X-Warmgate-Cached-Tokens"), "0")
	}
	kit.Equal(t, "status", strings.HasPrefix(router.Replica("a").Isolation, "no reuse"), true)
	kit.Equal(t, "Messages", router.Post("/v1/messages", kit.Chat, asAnn).Status, http.StatusBadRequest)

	cfg := kit.Config(t, kit.NewMock(t, nil).URL+",engine=llamacpp", kit.Sim(t, sim.Config{}).URL())
	annAndBen(&cfg)
	mixed := kit.StartReady(t, cfg)
	for range 8 {
		kit.Equal(t, "the replica", mixed.Post("/v1/messages", kit.Chat, asAnn).OK(t).Replica(), "b")
	}
}

func TestAGatewaysTenantsCannotReachEachOthersResponses(t *testing.T) {
	for _, keys := range [][]config.APIKey{nil, {{Name: "gateway", Secret: "ann-secret"}}} {
		cfg := kit.Config(t, kit.Sim(t, sim.Config{}).URL())
		cfg.APIKeys, cfg.TenantHeader = keys, "X-Team"
		router := kit.StartReady(t, cfg)
		id := gjson.Get(router.Post("/v1/responses", `{"input":"Hello"}`, asAnn, "X-Team: red").OK(t).Body, "id").Str
		followUp := `{"input":"More","previous_response_id":"` + id + `"}`
		router.Post("/v1/responses", followUp, asAnn, "X-Team: blue").Refused(t, http.StatusNotFound, "response_not_found")
		router.Get("/v1/responses/"+id, asAnn, "X-Team: blue").Refused(t, http.StatusNotFound, "response_not_found")
		router.Post("/v1/responses", followUp, asAnn, "X-Team: red").OK(t)
	}
}

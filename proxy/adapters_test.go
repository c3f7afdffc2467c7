package proxy_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// modelRoute is a request whose answer depends on the weights. Its body has %q for the model.
type modelRoute struct{ path, body, answer string }

var (
	chatRoute      = modelRoute{kit.ChatPath, `{"model":%q,"max_tokens":8,"messages":[{"role":"user","content":"Hello"}]}`, "choices.0.message.content"}
	responsesRoute = modelRoute{"/v1/responses", `{"model":%q,"input":"Hello"}`, "output.0.content.0.text"}
	rerankRoute    = modelRoute{"/v1/rerank", `{"model":%q,"query":"a","documents":["b"]}`, "results.0.relevance_score"}
)

func (m modelRoute) post(router *kit.Router, model string) kit.Reply {
	return router.Post(m.path, fmt.Sprintf(m.body, model))
}

func (m modelRoute) routed(t *testing.T, router *kit.Router, model string) string {
	t.Helper()
	return gjson.Get(m.post(router, model).OK(t).Body, m.answer).Raw
}

// want returns an adapter's answer, as a vLLM with no router before it gives it.
func (m modelRoute) want(t *testing.T, router *kit.Router, adapter string) string {
	t.Helper()
	engine := kit.Sim(t, sim.Config{Adapters: []string{adapter}})
	ask := func(model string) string {
		return gjson.Get(router.Do(t.Context(), http.MethodPost, engine.URL()+m.path, fmt.Sprintf(m.body, model)).OK(t).Body, m.answer).Raw
	}
	answer := ask(adapter)
	if answer == ask(sim.DefaultModel) {
		t.Fatalf("%s: the adapter does not change the answer %s", m.path, answer)
	}
	return answer
}

// startWithoutChecks returns a router whose replicas get no health check after their first.
func startWithoutChecks(t *testing.T, cfg config.Config) *kit.Router {
	t.Helper()
	cfg.HealthInterval = time.Hour
	return kit.StartReady(t, cfg)
}

func disaggregated(t *testing.T, engine sim.Config) config.Config {
	t.Helper()
	cfg := kit.Config(t)
	for _, role := range []config.Role{config.Prefill, config.Decode} {
		engine.Role = string(role)
		backend, err := config.ParseReplica(role, kit.Sim(t, engine).URL()+",name="+engine.Role)
		kit.Must(t, err)
		cfg.Backends = append(cfg.Backends, backend)
	}
	return cfg
}

// requestLog stands before an engine, and keeps each request's path and body.
type requestLog struct {
	url      string
	mu       sync.Mutex
	requests []string
}

func logRequests(t *testing.T, engine *sim.Engine) *requestLog {
	log := &requestLog{}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: engine.Addr()})
	forward.Transport = &http.Transport{DisableKeepAlives: true}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		log.mu.Lock()
		log.requests = append(log.requests, r.URL.Path+" "+string(body))
		log.mu.Unlock()
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	log.url = server.URL
	return log
}

func (l *requestLog) count(text string) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, request := range l.requests {
		if strings.Contains(request, text) {
			n++
		}
	}
	return n
}

func TestAnAdapterAnswersByEitherNameOnEitherEngine(t *testing.T) {
	adapters := []string{"sql", "v:2"}
	cfg := kit.Config(t, kit.Sim(t, sim.Config{Engine: "sglang", Adapters: adapters}).URL(), kit.Sim(t, sim.Config{Adapters: adapters}).URL())
	cfg.Routing, cfg.Aliases = "rr", map[string]string{"default": sim.DefaultModel, "analyst": "sql"}
	router := kit.StartReady(t, cfg)
	for _, route := range []modelRoute{
		chatRoute,
		{"/v1/completions", `{"model":%q,"prompt":"Hello"}`, "choices.0.text"},
		{"/v1/messages", chatRoute.body, "content.0.text"},
		{"/v1/embeddings", `{"model":%q,"input":"Hello"}`, "data.0.embedding"},
		{"/v1/score", `{"model":%q,"queries":"a","documents":"b"}`, "data.0.score"},
	} {
		for name, adapter := range map[string]string{
			"sql": "sql", "sim-model:sql": "sql", "default:sql": "sql", "analyst": "sql", "v:2": "v:2", "sim-model:v:2": "v:2",
		} {
			want, replicas := route.want(t, router, adapter), map[string]bool{}
			for range 2 {
				reply := route.post(router, name).OK(t)
				replicas[reply.Replica()] = true
				kit.Equal(t, route.path+" for "+name+" on "+reply.Replica(), gjson.Get(reply.Body, route.answer).Raw, want)
			}
			kit.Equal(t, "replicas", len(replicas), 2)
		}
	}
	kit.Equal(t, "models", gjson.Get(router.Get("/v1/models").Body, "data.#.id").Raw, `["analyst","default","sim-model","sql","v:2"]`)
	kit.Equal(t, "parent", gjson.Get(router.Get("/v1/models/sim-model:sql").OK(t).Body, "parent").Str, sim.DefaultModel)
	kit.Equal(t, "series for the longer name", router.Metric("warmgate_requests_total", ":sql"), 0)
}

func TestAnAdapterAnswersThroughSGLangsHandoff(t *testing.T) {
	router := kit.StartReady(t, disaggregated(t, sim.Config{Engine: "sglang", Adapters: []string{"sql"}}))
	kit.Equal(t, "text", chatRoute.routed(t, router, "sql"), chatRoute.want(t, router, "sql"))
}

func TestSGLangIsNotAskedWhereItWouldIgnoreTheAdapter(t *testing.T) {
	vllm := kit.Sim(t, sim.Config{Adapters: []string{"both"}})
	cfg := kit.Config(t, kit.Sim(t, sim.Config{Engine: "sglang", Adapters: []string{"both", "own"}}).URL(), vllm.URL())
	cfg.Routing = "rr"
	router := kit.StartReady(t, cfg)
	for _, route := range []modelRoute{responsesRoute, rerankRoute} {
		route.post(router, "own").Refused(t, http.StatusBadRequest, "adapter_unsupported")
		route.post(router, "sim-model:own").Refused(t, http.StatusBadRequest, "adapter_unsupported")
		for range 2 {
			kit.Equal(t, route.path, route.routed(t, router, "both"), route.want(t, router, "both"))
		}
	}
	router.Post("/tokenize", `{"model":"own","prompt":"a"}`).OK(t)
	router.Post("/v1/messages/count_tokens", fmt.Sprintf(chatRoute.body, "own")).OK(t)

	kit.Must(t, vllm.Close())
	router.WaitState("b", fleet.Ejected)
	responsesRoute.post(router, "both").Refused(t, http.StatusServiceUnavailable, "no_ready_replica")
	stored := gjson.Get(responsesRoute.post(router, sim.DefaultModel).OK(t).Body, "id").Str
	router.Post(responsesRoute.path, `{"model":"both","input":"More","previous_response_id":"`+stored+`"}`).
		Refused(t, http.StatusBadRequest, "adapter_unsupported")
}

func TestABaseModelsNamePicksAmongAdaptersOfOneName(t *testing.T) {
	var urls []string
	for _, base := range []string{"small", "s3://bucket/large"} {
		urls = append(urls, kit.Sim(t, sim.Config{Models: []string{base}, Adapters: []string{"sql"}}).URL())
	}
	cfg := kit.Config(t, append(urls, kit.Sim(t, sim.Config{Models: []string{"plain"}}).URL())...)
	cfg.Routing = "rr"
	router := kit.StartReady(t, cfg)
	for range 2 {
		kit.Equal(t, "replica", chatRoute.post(router, "small:sql").OK(t).Replica(), "a")
	}
	for range 2 {
		kit.Equal(t, "replica", chatRoute.post(router, "s3://bucket/large:sql").OK(t).Replica(), "b")
	}
	for _, name := range []string{"plain:sql", "nobody:sql", "small:small", "sql:sql", "small:", ":sql"} {
		chatRoute.post(router, name).Refused(t, http.StatusNotFound, "model_not_found")
	}
}

func TestAnSGLangAdaptersCacheIsPredictedExactly(t *testing.T) {
	router := kit.StartReady(t, kit.ExactConfig(t, kit.Sim(t, sim.Config{Engine: "sglang", Events: true, Adapters: []string{"sql"}}).URL()))
	router.WaitExact()
	route := modelRoute{path: kit.ChatPath, body: strings.Replace(chatRoute.body, "Hello", strings.Repeat(" the", 100), 1)}
	route.post(router, "sql").OK(t)
	kit.Equal(t, "the base model's cached tokens", gjson.Get(route.post(router, sim.DefaultModel).OK(t).Body, "usage.prompt_tokens_details.cached_tokens").Int(), 0)
	kit.Eventually(t, "the adapter's hit is predicted", func() bool {
		reply := route.post(router, "sim-model:sql").OK(t)
		return reply.Header.Get("X-Warmgate-Cached-Tokens") == gjson.Get(reply.Body, "usage.prompt_tokens_details.cached_tokens").Raw
	})
}

func TestAnAdapterIsServedAsSoonAsItIsLoaded(t *testing.T) {
	for kind, path := range map[string]string{"vllm": "/v1/load_lora_adapter", "sglang": "/load_lora_adapter"} {
		t.Run(kind, func(t *testing.T) {
			engine := kit.Sim(t, sim.Config{Engine: kind})
			router := startWithoutChecks(t, kit.Config(t, kit.Sim(t, sim.Config{Engine: kind}).URL(), engine.URL()))
			for name, adapter := range map[string]string{"sql": "sql", "sim-model:poet": "poet"} {
				chatRoute.post(router, name).Refused(t, http.StatusNotFound, "model_not_found")
				router.Do(t.Context(), http.MethodPost, engine.URL()+path, `{"lora_name":"`+adapter+`"}`).OK(t)
				kit.Equal(t, name, chatRoute.routed(t, router, name), chatRoute.want(t, router, adapter))
			}
		})
	}
}

func TestAnAdapterIsLoadedOnDemandAndSpreadsUnderLoad(t *testing.T) {
	var engines []*sim.Engine
	var urls []string
	for range 3 {
		engine := kit.Sim(t, sim.Config{OnDemand: []string{"team/sql", "poet"}})
		engines, urls = append(engines, engine), append(urls, engine.URL())
	}
	router := startWithoutChecks(t, kit.Config(t, urls...))
	holders := func(adapter string) (n int) {
		for _, replica := range router.Status().Replicas {
			if slices.Contains(replica.Models, adapter) {
				n++
			}
		}
		return n
	}
	for range 5 {
		kit.Equal(t, "text", chatRoute.routed(t, router, "sim-model:poet"), chatRoute.want(t, router, "poet"))
		router.WaitIdle()
	}

	for _, engine := range engines {
		engine.SetFaults(sim.Faults{Stall: true})
	}
	var replies []<-chan kit.Reply
	kit.Eventually(t, "every replica has the busy adapter", func() bool {
		replies = append(replies, router.Go(t.Context(), kit.ChatPath, fmt.Sprintf(chatRoute.body, "team/sql")))
		router.WaitMetric(float64(len(replies)), "warmgate_in_flight_requests")
		return holders("team/sql") == len(engines)
	})
	for _, engine := range engines {
		engine.SetFaults(sim.Faults{})
	}
	want := chatRoute.want(t, router, "team/sql")
	for _, reply := range replies {
		kit.Equal(t, "text", gjson.Get((<-reply).OK(t).Body, chatRoute.answer).Raw, want)
	}
	kit.Equal(t, "replicas that have the quiet adapter", holders("poet"), 1)
}

func TestAnAdapterIsLoadedOnDemandInBothRoles(t *testing.T) {
	router := startWithoutChecks(t, disaggregated(t, sim.Config{OnDemand: []string{"sql"}}))
	reply := chatRoute.post(router, "sql").OK(t)
	kit.Equal(t, "prefill", reply.Header.Get("X-Warmgate-Prefill"), "prefill")
	kit.Equal(t, "text", gjson.Get(reply.Body, chatRoute.answer).Raw, chatRoute.want(t, router, "sql"))
}

func TestAnAdapterIsLoadedAgainWhenItsReplicaIsLost(t *testing.T) {
	engines := map[string]*sim.Engine{}
	for _, name := range []string{"a", "b"} {
		engines[name] = kit.Sim(t, sim.Config{OnDemand: []string{"sql"}})
	}
	router := kit.StartReady(t, kit.Config(t, engines["a"].URL(), engines["b"].URL()))
	first := chatRoute.post(router, "sql").OK(t).Replica()
	kit.Must(t, engines[first].Close())
	router.WaitState(first, fleet.Ejected)
	kit.Equal(t, "text", chatRoute.routed(t, router, "sql"), chatRoute.want(t, router, "sql"))
}

func TestManyAdaptersAreLoadedOnDemandAtOnce(t *testing.T) {
	var names []string
	for i := range 100 {
		names = append(names, fmt.Sprint("adapter-", i))
	}
	router := kit.StartReady(t, kit.Config(t, kit.Sim(t, sim.Config{OnDemand: names}).URL())) // Its health checks read the list too.
	var replies []<-chan kit.Reply
	for _, name := range names {
		replies = append(replies, router.Go(t.Context(), kit.ChatPath, fmt.Sprintf(chatRoute.body, name)))
	}
	for i, reply := range replies {
		kit.Equal(t, "model", gjson.Get((<-reply).OK(t).Body, "model").Str, names[i])
	}
}

func TestAnAdapterThatDoesNotLoadIsNotCalledUnknown(t *testing.T) {
	engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/tokenize" {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	router := kit.StartReady(t, kit.Config(t, engine.URL+",engine=vllm"))
	chatRoute.post(router, "broken").Refused(t, http.StatusBadRequest, "adapter_not_loaded")
}

func TestAResolverIsNotAskedForAPathOutsideItsFolder(t *testing.T) {
	names := []string{"/etc/sql", "../sql", "team/../../sql", strings.Repeat("x", 513)}
	engine := logRequests(t, kit.Sim(t, sim.Config{OnDemand: names}))
	router := kit.StartReady(t, kit.Config(t, engine.url))
	for _, name := range names {
		chatRoute.post(router, name).Refused(t, http.StatusNotFound, "model_not_found")
		kit.Equal(t, "requests with "+name, engine.count(name), 0)
	}
}

func TestAFloodOfUnknownModelsCostsEnginesLittle(t *testing.T) {
	vllm, sglang := logRequests(t, kit.Sim(t, sim.Config{})), logRequests(t, kit.Sim(t, sim.Config{Engine: "sglang", Adapters: []string{"sql"}}))
	router := startWithoutChecks(t, kit.Config(t, vllm.url, sglang.url))
	checks, lists, began := sglang.count("/health"), sglang.count("/v1/models"), time.Now()
	const clients, requests = 200, 5
	var flood sync.WaitGroup
	for client := range clients {
		flood.Go(func() {
			for i := range requests {
				name := []string{"", "sim-model:"}[i%2] + fmt.Sprint("unknown-", client, "-", i)
				kit.Equal(t, name, chatRoute.post(router, name).Status, http.StatusNotFound)
			}
		})
	}
	flood.Wait()

	seconds := time.Since(began).Seconds()
	if n := sglang.count("/v1/models") - lists; n > 1+int(4*seconds) {
		t.Errorf("the list was read %d times in %.1f s", n, seconds)
	}
	if n := vllm.count("unknown-"); n == 0 || n > 256*(1+int(seconds/5)) {
		t.Errorf("vLLM was asked for %d names in %.1f s", n, seconds)
	}
	kit.Equal(t, "health checks", sglang.count("/health"), checks)
	kit.Equal(t, "names sent to SGLang", sglang.count("unknown-"), 0)
	kit.Equal(t, "a name is in the metrics", strings.Contains(router.Admin(http.MethodGet, "/metrics", "").Body, "unknown-"), false)
}

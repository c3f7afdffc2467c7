//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"net/http"
	"strconv"
	"testing"
)

func TestTenantCachesVLLM(t *testing.T) {
	buildWarmgate(t)
	engines := startEngines(t, vllm.withArgs("--enable-scale-out", "--scheduling-policy", "priority"))
	r := checkTenantCaches(t, engines)
	t.Run("batch", func(t *testing.T) {
		request := params{"model": model, "max_tokens": 1, "messages": []any{ownPrompt(chat)["messages"]}}
		// The reply has no count of cached tokens.
		checkOwnRouteIsPrivate(t, r, "/v1/chat/completions/batch", request, func(reply) int64 {
			return engines[0].metric(t, "vllm:prefix_cache_hits_total")
		})
	})
}

func TestTenantCachesSGLang(t *testing.T) {
	buildWarmgate(t)
	engines := startEngines(t, sglang.withArgs("--enable-priority-scheduling", "--schedule-low-priority-values-first", "--default-priority-value", "10"))
	r := checkTenantCaches(t, engines)
	t.Run("generate", func(t *testing.T) {
		var hits int64
		request := params{"text": ownPrompt(completions)["prompt"], "sampling_params": params{"max_new_tokens": 1}}
		checkOwnRouteIsPrivate(t, r, "/generate", request, func(answer reply) int64 {
			hits += answer.body.Get("meta_info.cached_tokens").Int()
			return hits
		})
	})
	t.Run("priority", func(t *testing.T) {
		for _, asked := range []any{3, "4", 12} {
			body, err := json.Marshal(chat.request(false, params{"priority": asked, "max_tokens": 1}))
			must(t, err)
			r.alice.fetch(t, http.MethodPost, "/v1/chat/completions", string(body)).ok(t)
		}
		for priority, want := range map[string]int64{"3": 0, "4": 0, "12": 1} {
			if got := engines[0].metric(t, "sglang:num_requests_total", "priority="+priority); got != want {
				t.Errorf("the engine ran %d requests of priority %s, want %d", got, priority, want)
			}
		}
	})
}

func TestTenantCachesLlamaCpp(t *testing.T) {
	buildWarmgate(t)
	engines := startEngines(t, llamacpp)
	r, client := startRouter(t, engines), startSDK(t)
	insisting := params{"extra_body": params{"cache_prompt": true, "id_slot": 0}}
	for _, a := range []api{chat, completions, responses} {
		request := a.request(false, ownPrompt(a), insisting)
		for _, to := range []endpoint{r.alice, r.bob, r.alice} {
			answer := client.call(t, to, a.method, request).ok(t)
			if got, predicted := a.tokensOf(answer), answer.header.Get("X-Warmgate-Cached-Tokens"); got.cached != 0 || predicted != "0" {
				t.Errorf("%s: %+v with %q predicted, want nothing cached", a.name, got, predicted)
			}
		}
		client.call(t, engines[0].endpoint, a.method, request).ok(t) // The router's requests may have had another slot.
		if got := a.tokensOf(client.call(t, engines[0].endpoint, a.method, request).ok(t)); got.cached == 0 {
			t.Errorf("%s: even without the router, nothing was cached", a.name)
		}
	}

	request := messages.request(false, ownPrompt(messages), params{"extra_body": params{"cache_prompt": false}})
	if answer := client.call(t, r.bob, messages.method, request); answer.err != "BadRequestError" {
		t.Errorf("want Messages refused, have %d %s", answer.status, answer.body.Raw)
	}
	client.call(t, engines[0].endpoint, messages.method, request).ok(t)
	if got := messages.tokensOf(client.call(t, engines[0].endpoint, messages.method, request).ok(t)); got.cached == 0 {
		t.Error("the engine now heeds cache_prompt on Messages, so they need not be refused")
	}
}

// ownPrompt returns the fields of a prompt of several blocks, whose first block nobody has sent before.
func ownPrompt(a api) params {
	d := newDialogue(1)
	text := d.nonce + " " + d.words(40)
	switch a.name {
	case completions.name:
		return params{"prompt": text, "max_tokens": 2}
	case responses.name:
		return params{"instructions": text, "max_output_tokens": 2}
	case messages.name:
		return params{"system": text, "max_tokens": 2}
	default:
		return params{"messages": []params{{"role": "system", "content": text}, conversation[0]}, "max_tokens": 2}
	}
}

// requireCached holds a reply to its prediction, and to having found its whole prompt or none of it.
func requireCached(t *testing.T, who string, a api, answer reply, hit bool) {
	t.Helper()
	const largestBlock = 32
	got := a.tokensOf(answer.ok(t))
	predicted, accuracy := answer.header.Get("X-Warmgate-Cached-Tokens"), answer.header.Get("X-Warmgate-Prediction")
	t.Logf("%s on %s: %d of %d tokens cached, %s predicted (%s)", who, a.name, got.cached, got.prompt, predicted, accuracy)
	if accuracy != "exact" || predicted != strconv.FormatInt(got.cached, 10) {
		t.Error("want an exact prediction of that count")
	}
	if got.prompt <= 2*largestBlock || hit && got.cached < got.prompt-largestBlock || !hit && got.cached != 0 {
		t.Errorf("want a prompt of over two blocks, and a hit: %t", hit)
	}
}

func checkTenantCaches(t *testing.T, engines []*engine) *router {
	client, e := startSDK(t), engines[0]
	oneAtATime := func(t *testing.T, r *router, stream bool) {
		r.awaitExact(t, e)
		for _, a := range apis {
			request := a.request(stream, ownPrompt(a))
			send := func(who string, to endpoint, hit bool, changes ...params) {
				requireCached(t, who, a, client.call(t, to, a.method, a.request(stream, append([]params{request}, changes...)...)), hit)
				r.awaitEvents(t, e)
			}
			salted := params{"extra_body": params{"cache_salt": "pepper"}}
			send("alice", r.alice, false)
			send("bob", r.bob, false)
			send("alice again", r.alice, true)
			send("alice with a salt", r.alice, false, salted)
			send("bob with that salt", r.bob, false, salted)
			send("alice with it again", r.alice, true, salted)
		}
	}
	// A stream that is kept alive while it waits has its head sent early, without the prediction.
	t.Run("streams, tokens from the engine", func(t *testing.T) { oneAtATime(t, startRouter(t, engines, "--keep-alive", "0"), true) })
	// SGLang's health check needs a step of the model, which eight SDKs that start at once can delay on a small machine.
	r := startRouter(t, engines, "--tokenizer", installed(t, "model"), "--health-timeout", "3m")
	t.Run("tokens in process", func(t *testing.T) { oneAtATime(t, r, false) })
	t.Run("concurrent", func(t *testing.T) { checkTenantsAtOnce(t, r, e) })
	if cache := r.status(t, e).Get("cache"); cache.Get("drifts").Int() > 0 {
		t.Errorf("the replica drifted: %s", cache.Raw)
	}
	return r
}

// checkTenantsAtOnce has each API's prompt sent by its owner and by the other tenant, all at the same time.
func checkTenantsAtOnce(t *testing.T, r *router, e *engine) {
	owners, others := make([]*sdk, len(apis)), make([]*sdk, len(apis))
	for i := range apis {
		owners[i], others[i] = startSDK(t), startSDK(t)
	}
	tenants := [...]endpoint{r.alice, r.bob}
	for wave := range 3 {
		requests := make([]params, len(apis))
		for i, a := range apis {
			requests[i] = a.request(false, ownPrompt(a))
			owners[i].begin(t, tenants[(wave+i)%2], a.method, requests[i])
		}
		for i, a := range apis {
			requireCached(t, "the owner", a, owners[i].finish(t), false)
		}
		r.awaitEvents(t, e)
		for i, a := range apis {
			others[i].begin(t, tenants[(wave+i+1)%2], a.method, requests[i])
			owners[i].begin(t, tenants[(wave+i)%2], a.method, requests[i])
		}
		for i, a := range apis {
			requireCached(t, "the other tenant", a, others[i].finish(t), false)
			requireCached(t, "the owner again", a, owners[i].finish(t), true)
		}
	}
}

// checkOwnRouteIsPrivate is given a running total of the engine's cached tokens.
func checkOwnRouteIsPrivate(t *testing.T, r *router, path string, request params, hits func(reply) int64) {
	body, err := json.Marshal(request)
	must(t, err)
	send := func(to endpoint) int64 { return hits(to.fetch(t, http.MethodPost, path, string(body)).ok(t)) }
	first := send(r.alice)
	other := send(r.bob)
	again := send(r.alice)
	if other != first || again == other {
		t.Errorf("bob had %d tokens cached and alice %d, want only hers", other-first, again-other)
	}
}

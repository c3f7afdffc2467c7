//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func (f *fleet) checkDiscovery(t *testing.T) {
	want := f.engines[0].spec.models
	for _, e := range f.engines {
		status := f.router.status(t, e)
		if status.Get("engine").String() != e.spec.kind || status.Get("engine_version").String() == "" ||
			!slices.Equal(sorted(status.Get("models")), want) {
			t.Errorf("want %s with a version and models %v, have %s", e.spec.kind, want, status.Raw)
		}
	}
	list := f.sdk.call(t, f.router.alice, "models.list", params{}).ok(t)
	if have := sorted(list.body.Get("data.#.id")); !slices.Equal(have, want) {
		t.Errorf("/v1/models lists %v, want %v", have, want)
	}
	f.ask(t, chat, false, params{"model": want[len(want)-1]})
}

func sorted(array gjson.Result) []string {
	var values []string
	for _, value := range array.Array() {
		values = append(values, value.String())
	}
	slices.Sort(values)
	return values
}

func (f *fleet) checkSameText(t *testing.T) {
	for _, a := range apis {
		for _, form := range forms {
			t.Run(a.name+" "+form.name, func(t *testing.T) {
				routed := f.ask(t, a, form.stream)
				direct := f.sdk.call(t, f.served(t, routed).endpoint, a.method, a.request(form.stream)).ok(t)
				if have, want := a.textOf(routed), a.textOf(direct); have != want || want == "" {
					t.Errorf("through the router %q, direct %q", have, want)
				}
				have, want := a.tokensOf(routed), a.tokensOf(direct)
				if have.prompt != want.prompt || have.completion != want.completion || want.completion == 0 {
					t.Errorf("usage through the router %+v, direct %+v", have, want)
				}
			})
		}
	}
}

// The header only claims where a request went; the engine's counter shows it.
func (f *fleet) checkEveryReplicaServes(t *testing.T) {
	seen := map[*engine]bool{}
	for range f.engines {
		before := f.generated(t)
		e := f.served(t, f.ask(t, chat, false))
		seen[e] = true
		e.await(t, 10*time.Second, func() error {
			for other, count := range f.generated(t) {
				if rose := count > before[other]; rose != (other == e) {
					return fmt.Errorf("the router named %s, and %s went from %d tokens to %d", e.name, other.name, before[other], count)
				}
			}
			return nil
		})
	}
	if len(seen) != len(f.engines) {
		t.Errorf("one round of requests reached %d of %d replicas", len(seen), len(f.engines))
	}
}

func (f *fleet) generated(t *testing.T) map[*engine]int64 {
	t.Helper()
	counts := map[*engine]int64{}
	for _, e := range f.engines {
		counts[e] = e.metric(t, e.spec.generatedMetric)
	}
	return counts
}

func (f *fleet) checkTokenMetrics(t *testing.T) {
	var total tokens
	for _, a := range apis {
		for _, form := range forms {
			t.Run(a.name+" "+form.name, func(t *testing.T) {
				before := map[*engine]tokens{}
				for _, e := range f.engines {
					f.router.awaitStatus(t, e, "in_flight", "0")
					before[e] = f.router.tokens(t, e)
				}
				r := f.ask(t, a, form.stream)
				e, used := f.served(t, r), a.tokensOf(r)
				total = total.plus(used)
				f.router.await(t, 5*time.Second, func() error {
					if now := f.router.tokens(t, e); now != before[e].plus(used) {
						return fmt.Errorf("%s reported %+v, but its counters went from %+v to %+v", e.name, used, before[e], now)
					}
					return nil
				})
			})
		}
	}
	if total.prompt == 0 || total.completion == 0 || total.cached == 0 {
		t.Errorf("the engines reported %+v in all, which leaves a counter untested", total)
	}
}

// varyingFields differ between two answers to one request.
var varyingFields = regexp.MustCompile(`"id":"[^"]*"|"created":\d+|"(timings|usage)":\{.*\}`)

func (f *fleet) checkStreamWithoutUsage(t *testing.T) {
	for path, prompt := range map[string]string{
		"/v1/chat/completions": `"messages":[{"role":"user","content":"Count to ten."}]`, "/v1/completions": `"prompt":"1, 2, 3,"`,
	} {
		body := fmt.Sprintf(`{"model":%q,"stream":true,"temperature":0,"max_tokens":4,%s}`, model, prompt)
		before := map[*engine]tokens{}
		for _, e := range f.engines {
			f.router.awaitStatus(t, e, "in_flight", "0")
			before[e] = f.router.tokens(t, e)
		}
		routed := f.router.alice.fetch(t, http.MethodPost, path, body).ok(t)
		e := f.served(t, routed)
		direct := e.fetch(t, http.MethodPost, path, body).ok(t)
		if varyingFields.ReplaceAllString(routed.body.Raw, "") != varyingFields.ReplaceAllString(direct.body.Raw, "") {
			t.Errorf("%s through the router:\n%s\ndirect:\n%s", path, routed.body.Raw, direct.body.Raw)
		}
		f.router.await(t, 5*time.Second, func() error {
			if now := f.router.tokens(t, e); now.completion != before[e].completion+4 || now.prompt <= before[e].prompt {
				return fmt.Errorf("%s: the counters of %s went from %+v to %+v", path, e.name, before[e], now)
			}
			return nil
		})
	}
}

func (r *router) tokens(t *testing.T, e *engine) tokens {
	t.Helper()
	count := func(kind string) int64 {
		return r.admin.metric(t, "warmgate_tokens_total", "model="+model, "replica="+e.name, "kind="+kind)
	}
	return tokens{count("prompt"), count("completion"), count("cached")}
}

func (f *fleet) checkTokenize(t *testing.T) {
	// vLLM reads "prompt" and llama.cpp "content".
	body := fmt.Sprintf(`{"model":%q,"prompt":%[2]q,"content":%[2]q}`, model, "Grüße, 世界")
	routed := f.router.alice.fetch(t, http.MethodPost, "/tokenize", body).ok(t)
	direct := f.served(t, routed).fetch(t, http.MethodPost, "/tokenize", body).ok(t)
	if routed.body.Raw != direct.body.Raw || direct.body.Get("tokens.#").Int() == 0 {
		t.Errorf("through the router %s, direct %s", routed.body.Raw, direct.body.Raw)
	}
}

func (f *fleet) checkErrors(t *testing.T) {
	unknown := f.sdk.call(t, f.router.alice, chat.method, chat.request(false, params{"model": "absent"}))
	if unknown.err != "NotFoundError" || !strings.Contains(unknown.body.Get("message").String(), "absent") {
		t.Errorf("unknown model: %s %s", unknown.err, unknown.body.Raw)
	}
	stranger := f.sdk.call(t, endpoint{f.router.alice.url, engineKey}, chat.method, chat.request(false))
	if stranger.err != "AuthenticationError" {
		t.Errorf("the engines' key at the front door: %d %s", stranger.status, stranger.body.Raw)
	}
	for _, form := range forms {
		tooLong := completions.request(form.stream, params{"prompt": strings.Repeat("1", 3000)})
		routed := f.sdk.call(t, f.router.alice, completions.method, tooLong)
		direct := f.sdk.call(t, f.served(t, routed).endpoint, completions.method, tooLong)
		if routed.err != "BadRequestError" || routed.body.Raw != direct.body.Raw {
			t.Errorf("too long, %s: through the router %s %s, direct %s", form.name, routed.err, routed.body.Raw, direct.body.Raw)
		}
	}
}

//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"
)

// A pair is a prefill and a decoder behind a router.
type pair struct {
	*fleet
	prefill, decoder *engine
	converged        endpoint // answers a plain request by itself
	transfers        func(*testing.T) int64
	faults           []string // counters, on either engine, that must stay at 0
	cacheUsage       string   // a gauge that is 0 unless the prefill holds blocks for a request
	blockSize        int64
}

// route replaces the router with one that lives until t ends.
func (p *pair) route(t *testing.T, flags ...string) {
	t.Helper()
	flags = append(flags,
		"--prefill", p.prefill.url+",name="+p.prefill.name,
		"--decode", p.decoder.url+",name="+p.decoder.name)
	p.router = launchRouter(t, flags...)
	p.router.awaitReady(t, []*engine{p.prefill, p.decoder})
}

func (p *pair) runCommonChecks(t *testing.T) {
	p.route(t, "--routing", "rr")
	t.Run("roles", func(t *testing.T) {
		p.router.awaitStatus(t, p.prefill, "role", "prefill")
		p.router.awaitStatus(t, p.decoder, "role", "decode")
	})
	t.Run("same text as converged", p.checkSameText)
	t.Run("the prefill's cache hits", p.checkCacheHits)
	t.Run("limits", p.checkLimits)
	t.Run("exact routing", p.checkExactRouting)
}

// freshPrompt starts with a nonce, so that no engine has any of it cached, and is a few blocks long.
func freshPrompt(a api) params {
	story := rand.Text() + ". The baker of the river town is called Olga. She has a grey cat, which sleeps on the " +
		"flour sacks, and a brother who rows people across the river when the old stone bridge is closed."
	const ask = "Tell me about the baker."
	switch a.name {
	case completions.name:
		return params{"prompt": story + " The name of the baker is"}
	case responses.name:
		return params{"instructions": story, "input": ask}
	case messages.name:
		return params{"system": story, "messages": []params{{"role": "user", "content": ask}}}
	}
	return params{"messages": []params{{"role": "system", "content": story}, {"role": "user", "content": ask}}}
}

// handedOff sends a request through the router, and requires one prefill leg and one transfer for it.
func (p *pair) handedOff(t *testing.T, send func() reply) reply {
	t.Helper()
	legs := func() int64 {
		return p.router.admin.metric(t, "warmgate_prefill_duration_seconds", "replica="+p.prefill.name)
	}
	wantLegs, wantTransfers, local := legs()+1, p.transfers(t)+1, p.localPrefills(t)
	r := send()
	if r.replica != p.decoder.name {
		t.Errorf("X-Warmgate-Replica is %q, want the decoder", r.replica)
	}
	p.router.await(t, 30*time.Second, func() error {
		if legs, transfers := legs(), p.transfers(t); legs != wantLegs || transfers != wantTransfers {
			return fmt.Errorf("%d prefill legs and %d transfers, want %d and %d", legs, transfers, wantLegs, wantTransfers)
		}
		return nil
	})
	if p.localPrefills(t) != local {
		t.Error("the router counted a local prefill")
	}
	return r
}

func (p *pair) ask(t *testing.T, a api, stream bool, changes ...params) reply {
	t.Helper()
	return p.handedOff(t, func() reply { return p.fleet.ask(t, a, stream, changes...) })
}

// postChat is for fields that the SDK lacks, and for the headers that its driver leaves out.
func (e endpoint) postChat(t *testing.T, request params) reply {
	t.Helper()
	return e.postJSON(t, "/v1/chat/completions", request)
}

func (e endpoint) postJSON(t *testing.T, path string, request params) reply {
	t.Helper()
	body, err := json.Marshal(request)
	must(t, err)
	return e.fetch(t, http.MethodPost, path, string(body))
}

func (p *pair) localPrefills(t *testing.T) int64 {
	t.Helper()
	return p.router.admin.metric(t, "warmgate_local_prefills_total", "replica="+p.decoder.name)
}

func (p *pair) checkSameText(t *testing.T) {
	for _, a := range apis {
		for _, form := range forms {
			t.Run(a.name+" "+form.name, func(t *testing.T) {
				prompt := freshPrompt(a)
				routed := p.ask(t, a, form.stream, prompt)
				direct := p.sdk.call(t, p.converged, a.method, a.request(form.stream, prompt)).ok(t)
				if have, want := a.textOf(routed), a.textOf(direct); have != want || want == "" {
					t.Errorf("handed off %q, converged %q", have, want)
				}
				have, want := a.tokensOf(routed), a.tokensOf(direct)
				if have.prompt != want.prompt || have.completion != want.completion || want.completion < 2 {
					t.Errorf("usage handed off %+v, converged %+v", have, want)
				}
			})
		}
	}
}

// To the decoder, every prompt is cached whole.
func (p *pair) checkCacheHits(t *testing.T) {
	for _, a := range apis {
		for _, form := range forms {
			t.Run(a.name+" "+form.name, func(t *testing.T) {
				prompt := freshPrompt(a)
				cold := a.tokensOf(p.ask(t, a, form.stream, prompt))
				warm := a.tokensOf(p.ask(t, a, form.stream, prompt))
				// An engine reuses whole blocks, and always computes the last token.
				want := (cold.prompt - 1) / p.blockSize * p.blockSize
				if cold.cached != 0 || warm.cached != want || warm.prompt != cold.prompt || want <= 0 {
					t.Errorf("usage %+v and then %+v, want 0 cached and then %d", cold, warm, want)
				}
			})
		}
	}
}

func (p *pair) checkLimits(t *testing.T) {
	// Left alone, this answer ends after 8 tokens.
	brief := []params{{"role": "user", "content": "What is the capital of France?"}}
	for _, c := range []struct {
		name   string
		limits params
		want   int64
	}{
		{"one token", params{"max_tokens": 1}, 1},
		{"max_completion_tokens", params{"max_completion_tokens": 5}, 5},
		{"min_tokens", params{"min_tokens": 12, "max_tokens": 12}, 12},
		{"none", params{}, 8},
	} {
		t.Run(c.name, func(t *testing.T) {
			request := params{"model": model, "messages": brief, "temperature": 0}
			maps.Copy(request, c.limits)
			routed := p.handedOff(t, func() reply { return p.router.alice.postChat(t, request).ok(t) })
			direct := p.converged.postChat(t, request).ok(t)
			if chat.textOf(routed) != chat.textOf(direct) || chat.tokensOf(routed).completion != c.want {
				t.Errorf("want %d tokens; handed off %s, converged %s", c.want, routed.body.Raw, direct.body.Raw)
			}
			if have := routed.header.Get("X-Warmgate-Prefill"); have != p.prefill.name {
				t.Errorf("X-Warmgate-Prefill is %q, want %q", have, p.prefill.name)
			}
		})
	}
}

func (p *pair) checkExactRouting(t *testing.T) {
	exact := *p
	exact.fleet = &fleet{}
	exact.route(t)
	exact.router.awaitExact(t, p.prefill)
	p.checkNothingStranded(t)

	d := newDialogue(0)
	for i := range 3 {
		got := d.next(t, exact.router)
		if got.route != "exact" || got.predicted != strconv.FormatInt(got.cached, 10) || (got.cached > 0) != (i > 0) {
			t.Errorf("turn %d: route %q predicted %q, and %d of %d tokens were cached", i, got.route, got.predicted, got.cached, got.prompt)
		}
		exact.router.awaitEvents(t, p.prefill)
	}
	p.checkNothingStranded(t)
}

// Blocks that no decoder pulls stay held, until the prefill gives up and counts a fault.
func (p *pair) checkNothingStranded(t *testing.T) {
	t.Helper()
	p.prefill.await(t, time.Minute, func() error {
		if held := p.prefill.sample(t, p.cacheUsage); held != 0 {
			return fmt.Errorf("%s is %v", p.cacheUsage, held)
		}
		return nil
	})
	for _, e := range []*engine{p.prefill, p.decoder} {
		for _, name := range p.faults {
			if count := e.metric(t, name); count != 0 {
				t.Errorf("%s on %s is %d", name, e.name, count)
			}
		}
	}
}

func freePort(t *testing.T) string {
	t.Helper()
	_, port, err := net.SplitHostPort(freeAddress(t))
	must(t, err)
	return port
}

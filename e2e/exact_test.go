//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// toolsPreamble goes before the model's own chat template, which ignores tools and their calls.
const toolsPreamble = `{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}` +
	`{% for message in messages %}{% for call in message.tool_calls or [] %}` +
	`{{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}{% endfor %}`

// tokenizerWithTools makes a folder for the router's --tokenizer, and returns it with its chat template.
func tokenizerWithTools(t *testing.T) (dir, template string) {
	t.Helper()
	dir = t.TempDir()
	for _, name := range []string{"config.json", "tokenizer.json", "tokenizer_config.json"} {
		must(t, os.Symlink(installed(t, "model/"+name), filepath.Join(dir, name)))
	}
	config, err := os.ReadFile(filepath.Join(dir, "tokenizer_config.json"))
	must(t, err)
	template = filepath.Join(dir, "chat_template.jinja")
	must(t, os.WriteFile(template, []byte(toolsPreamble+gjson.GetBytes(config, "chat_template").String()), 0o600))
	return dir, template
}

// An audit sends one request at a time, each after all events have arrived,
// and holds the router's prediction against the engine's own count.
type audit struct {
	*fleet
	tokenizer string
	requests  int
}

func (f *fleet) checkExactRouting(t *testing.T, tokenizer string) {
	a := &audit{fleet: &fleet{engines: f.engines}, tokenizer: tokenizer}
	roundRobin := newWave().play(waveTurns, func(d *dialogue) turn { return d.next(t, f.router) })
	t.Run("evictions", func(t *testing.T) { a.checkEvictions(t, roundRobin) })
	t.Run("router restart", a.checkRouterRestart)
	t.Run("tokens in process", func(t *testing.T) {
		a.start(t, "--tokenizer", tokenizer)
		a.requireTokens(t, "local")
		a.runRequestChecks(t)
		t.Run("explain", a.checkExplain)
	})
	t.Run("tokens from the engine", func(t *testing.T) {
		a.start(t)
		a.requireTokens(t, "render", "tokenize")
		a.runRequestChecks(t)
	})
	t.Run("another template than the engine's", func(t *testing.T) {
		a.start(t, "--tokenizer", installed(t, "model"))
		a.checkTools(t)
		a.checkTemplateIsNamed(t)
	})
	t.Run("engine restart", a.checkEngineRestart)
	t.Logf("%d predictions checked", a.requests)
}

// start replaces the router with one that has the default policy, and lives until t ends.
func (a *audit) start(t *testing.T, flags ...string) {
	t.Helper()
	a.router = startRouter(t, a.engines, flags...)
	a.router.awaitExact(t, a.engines...)
}

func (a *audit) requireTokens(t *testing.T, sources ...string) {
	t.Helper()
	for _, e := range a.engines {
		cache := a.router.status(t, e).Get("cache")
		t.Logf("%s: %s", e.name, cache.Raw)
		if !slices.Contains(sources, cache.Get("tokens").String()) {
			t.Errorf("want %s's tokens from one of %v", e.name, sources)
		}
	}
}

func (a *audit) next(t *testing.T, d *dialogue) turn {
	t.Helper()
	got := d.next(t, a.router)
	a.requests++
	if got.route != "exact" || got.predicted != strconv.FormatInt(got.cached, 10) {
		t.Errorf("request %d: route %q predicted %q, and %s had %d of %d tokens cached",
			a.requests, got.route, got.predicted, got.replica, got.cached, got.prompt)
	}
	a.router.awaitEvents(t, a.served(t, reply{replica: got.replica}))
	return got
}

func (a *audit) play(t *testing.T, w *wave, turns int) tokens {
	t.Helper()
	return w.play(turns, func(d *dialogue) turn { return a.next(t, d) })
}

// lost is how many whole blocks of the previous turn's prompt were no longer cached, in tokens.
func (a *audit) lost(t *testing.T, previous, now turn) int64 {
	t.Helper()
	size := a.router.status(t, a.engines[0]).Get("cache.block_size").Int()
	return max(previous.prompt/size*size-now.cached, 0)
}

func (a *audit) checkEvictions(t *testing.T, roundRobin tokens) {
	a.start(t, "--tokenizer", a.tokenizer)
	first := newWave()
	requireBetter(t, a.play(t, first, waveTurns), roundRobin)

	a.play(t, newWave(), 1)

	// The new chats have pushed out the oldest blocks, which the first chats now ask for.
	var whole, part, none int
	for _, d := range slices.Backward(first.chats) {
		previous := d.last
		switch now := a.next(t, d); {
		case a.lost(t, previous, now) == 0:
			whole++
		case now.cached > 0:
			part++
		default:
			none++
		}
	}
	t.Logf("of the older chats, %d were cached whole, %d in part and %d not at all", whole, part, none)
	if whole == 0 || part+none == 0 {
		t.Error("want some chats evicted and some not")
	}
	for _, e := range a.engines {
		cache := a.router.status(t, e).Get("cache")
		t.Logf("%s: %s", e.name, cache.Raw)
		if cache.Get("removed_blocks").Int() == 0 || cache.Get("blocks").Int()*cache.Get("block_size").Int() > cacheTokens {
			t.Errorf("want evictions on %s, and an index within its %d tokens", e.name, cacheTokens)
		}
	}
}

func requireBetter(t *testing.T, exact, roundRobin tokens) {
	t.Helper()
	t.Logf("hit rate %.1f%% of %d prompt tokens; round-robin's %.1f%% of %d",
		100*exact.hitRate(), exact.prompt, 100*roundRobin.hitRate(), roundRobin.prompt)
	if exact.hitRate() < 1.25*roundRobin.hitRate() {
		t.Error("want at least a quarter more than round-robin's")
	}
}

// The second router has never seen the chats, and is told the event addresses that the first discovered.
func (a *audit) checkRouterRestart(t *testing.T) {
	a.start(t, "--tokenizer", a.tokenizer)
	w := newWave()
	a.play(t, w, waveTurns/2)
	a.router.kill()

	flags := []string{"--tokenizer", a.tokenizer}
	for _, e := range a.engines {
		source := e.eventSources(t)[0]
		flags = append(flags, "--backend", fmt.Sprintf("%s,name=%s,events=%s,replay=%s", e.url, e.name, source.events, source.replay))
	}
	a.router = launchRouter(t, flags...)
	a.router.awaitReady(t, a.engines)
	a.router.awaitExact(t, a.engines...)
	for _, e := range a.engines {
		a.router.awaitStatus(t, e, "cache.index", "complete")
	}
	// Attestation's trials take most of caches this small, and leave only each replica's latest chat for certain.
	for _, e := range a.engines {
		if held := w.heldBy(e); len(held) > 0 {
			a.requireHit(t, held[len(held)-1])
		}
	}
	a.play(t, w, 1)
}

func (a *audit) checkEngineRestart(t *testing.T) {
	a.start(t, "--tokenizer", a.tokenizer)
	w := newWave()
	a.play(t, w, waveTurns/2)
	victim := slices.MaxFunc(a.engines, func(x, y *engine) int { return len(w.heldBy(x)) - len(w.heldBy(y)) })
	orphans := w.heldBy(victim)

	victim.kill()
	a.router.awaitState(t, victim, "ejected")
	a.next(t, orphans[0])
	victim.restart(t)
	a.router.awaitState(t, victim, "ready")
	a.router.awaitExact(t, victim)
	a.router.awaitStatus(t, victim, "symptom", "") // Until then it has less than its share.

	// An index that outlived the engine would promise hits for the other orphans.
	a.play(t, w, waveTurns/2)
	if !slices.ContainsFunc(w.heldBy(victim), func(d *dialogue) bool { return d.last.cached > 0 }) {
		t.Errorf("no chat found its prefix on %s after the restart", victim.name)
	}
}

func (a *audit) runRequestChecks(t *testing.T) {
	t.Run("salt", a.checkSalt)
	t.Run("tools", a.checkTools)
}

// requireHit sends the next turn, which must find the whole of the one before.
func (a *audit) requireHit(t *testing.T, d *dialogue) {
	t.Helper()
	previous := d.last
	if now := a.next(t, d); a.lost(t, previous, now) > 0 || now.cached == 0 {
		t.Errorf("%+v did not find the prompt of %+v", now, previous)
	}
}

func (a *audit) checkSalt(t *testing.T) {
	d := newDialogue(1)
	d.extra = params{"cache_salt": "one tenant"}
	a.next(t, d)
	a.requireHit(t, d)
	for _, extra := range []params{{"cache_salt": "another tenant"}, nil} {
		d.extra = extra
		if got := a.next(t, d); got.cached != 0 {
			t.Errorf("with %v: %+v, want nothing cached", extra, got)
		}
	}
}

func (a *audit) checkTools(t *testing.T) {
	d := newDialogue(2)
	d.extra = params{"tools": []params{{"type": "function", "function": params{
		"name": "forecast", "description": "The weather in a <town>, in °C. " + d.nonce,
		"parameters": params{"type": "object", "properties": params{"town": params{"type": "string"}}},
	}}}}
	d.say("user", "Is it warm in Zürich?")
	d.messages = append(d.messages,
		params{"role": "assistant", "content": nil, "tool_calls": []params{{
			"id": "call_1", "type": "function", "function": params{"name": "forecast", "arguments": `{"town":"Zürich"}`},
		}}},
		params{"role": "tool", "tool_call_id": "call_1", "content": "21"})
	a.next(t, d)
	a.requireHit(t, d)

	// The tools are part of the prompt only if the chat misses without them.
	d.extra = nil
	if previous, now := d.last, a.next(t, d); now.cached > previous.prompt/4 {
		t.Errorf("without tools %+v, after %+v with them", now, previous)
	}
}

func (a *audit) checkTemplateIsNamed(t *testing.T) {
	for _, e := range a.engines {
		cache := a.router.status(t, e).Get("cache")
		note := cache.Get("note").String()
		if !strings.Contains(note, "--chat-template") || !strings.Contains(note, "chat_template.jinja") || cache.Get("apis.completions.tokens").String() != "local" {
			t.Errorf("want the cause and the fix, and completions still tokenized in process, have %s", cache.Raw)
		}
	}
}

func (a *audit) checkExplain(t *testing.T) {
	d := newDialogue(3)
	a.next(t, d)
	a.requireHit(t, d)
	cmd := exec.CommandContext(t.Context(), buildWarmgate(t), "explain", d.last.id, "--admin", a.router.admin.url)
	cmd.Env = environment("WARMGATE_ADMIN_TOKEN=" + a.router.admin.key)
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	must(t, err)
	row := regexp.MustCompile(fmt.Sprintf(`(?m)^\W*%s\s.*\b%d\b`, d.last.replica, d.last.cached))
	if !row.Match(output) {
		t.Errorf("no row gives %s's %d cached tokens", d.last.replica, d.last.cached)
	}
	if strings.Contains(string(output), d.nonce) {
		t.Error("it shows the prompt's text")
	}
}

// checkPrefixFallback is for engines that publish no events.
func (f *fleet) checkPrefixFallback(t *testing.T) {
	r := startRouter(t, f.engines, sharedCache...)
	for _, e := range f.engines {
		r.await(t, time.Minute, func() error {
			cache := r.status(t, e).Get("cache")
			if cache.Get("routing").String() != "prefix" || cache.Get("step").String() == "" || cache.Get("reason").String() == "" {
				return fmt.Errorf("want prefix, with the failing step and its reason, have %s", cache.Raw)
			}
			return nil
		})
	}
	// Three turns in a row, which round-robin would not keep together.
	for seed := range uint64(len(f.engines)) {
		d := newDialogue(seed)
		first := d.next(t, r)
		for range 2 {
			if got := d.next(t, r); got.route != "prefix" || got.replica != first.replica || got.cached < first.prompt/2 {
				t.Errorf("%+v did not follow %+v by its prefix", got, first)
			}
		}
	}
}

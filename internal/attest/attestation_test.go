package attest_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func withFaults(faults sim.Faults) func(*exactFleet) {
	return func(f *exactFleet) { f.engines[0].SetFaults(faults) }
}

func withFile(name, content string) func(*exactFleet) {
	return func(f *exactFleet) {
		kit.Must(f.t, os.WriteFile(filepath.Join(f.config.Tokenizers[""], name), []byte(content), 0o600))
	}
}

const runaway = `{% for a in range(99999) %}{% for b in range(99999) %}x{% endfor %}{% endfor %}`

func TestFailingStepIsNamedWhileServingGoesOn(t *testing.T) {
	noRoute := sim.Config{Events: true, NoTokenize: true}
	for name, c := range map[string]struct {
		engine               sim.Config
		tune                 func(*exactFleet)
		step, reason, advice string
	}{
		"no events":       {sim.Config{}, nil, "events", "announces no KV events", "--kv-events-config"},
		"events off":      {sim.Config{Events: true}, func(f *exactFleet) { f.config.Backends[0].Events = config.EventsOff }, "events", "events=off", ""},
		"wrong port":      {sim.Config{Events: true}, func(f *exactFleet) { f.config.Backends[0].Events = kit.UnusedAddr(f.t) }, "events", "refused", "event ports"},
		"silent":          {sim.Config{Events: true}, withFaults(sim.Faults{MuteEvents: true}), "events", "no KV event", "--kv-events-config"},
		"trtllm silent":   {sim.Config{Engine: "trtllm"}, nil, "events", "", "event_buffer_max_size"},
		"unknown form":    {sim.Config{Events: true, EventForm: "unknown"}, nil, "events", "cannot be followed", ""},
		"corrupt":         {sim.Config{Events: true}, withFaults(sim.Faults{CorruptEvents: true}), "events", "cannot be followed", ""},
		"no tokens":       {noRoute, withoutTokenizer, "tokens", "no tokenizer", "--tokenizer"},
		"broken file":     {noRoute, withFile("tokenizer.json", "{"), "tokens", "tokenizer cannot be loaded", "--tokenizer"},
		"runaway":         {noRoute, withFile("chat_template.jinja", runaway), "tokens", "ran away", "--tokenizer"},
		"wrong template":  {noRoute, withFaults(sim.Faults{OtherTemplate: true}), "tokens", "we count", "--tokenizer"},
		"another's ports": {sim.Config{Events: true}, followAnother, "probe", "blocks as we key them", "event address"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, 1, c.engine, func(f *exactFleet) {
				if c.tune != nil {
					c.tune(f)
				}
			})
			report := f.waitStep(c.step, c.reason)
			kit.Equal(t, "advice "+report.Advice, strings.Contains(report.Advice, c.advice), true)
			chat := newChat(1, "Be brief.")
			f.turn(chat)
			got := f.turn(chat)
			kit.Equal(t, "route and hit", fmt.Sprint(got.route, got.predicted > 0), "prefixtrue")
			kit.Equal(t, "fall-backs", f.Metric("warmgate_cache_routed_total", `fallback="`+c.step+`"`), 2)
			kit.Equal(t, "log lines", strings.Count(f.Log.String(), "replica routed by prefix"), 1)
		})
	}
}

// followAnother points the replica's events at another engine, which has some.
func followAnother(f *exactFleet) {
	other := kit.Sim(f.t, sim.Config{Events: true})
	reply, err := http.Post(other.URL()+kit.ChatPath, "application/json", strings.NewReader(newChat(0, strings.Repeat("x ", 99)).body()))
	kit.Must(f.t, err)
	kit.Must(f.t, reply.Body.Close())
	f.config.Backends[0].Events, f.config.Backends[0].Replay = other.EventsAddr(), other.ReplayAddr()
}

func TestWrongOrBrokenTokenizerGivesWayToTheEngines(t *testing.T) {
	for note, tune := range map[string]func(*exactFleet){
		"differ from the engine's": withFaults(sim.Faults{OtherTemplate: true}),
		"cannot be loaded":         withFile("tokenizer.json", "{"),
	} {
		report := startExact(t, 1, sim.Config{}, tune).cache("a")
		kit.Equal(t, report.Note, fmt.Sprint(report.Tokens, strings.Contains(report.Note, note)), "tokenizetrue")
	}
}

func TestUnannouncedEventsAreGivenInTheSpec(t *testing.T) {
	engine := kit.Sim(t, sim.Config{Events: true, Unannounced: true})
	_, port, err := net.SplitHostPort(engine.ReplayAddr())
	kit.Must(t, err)
	kit.StartReady(t, kit.ExactConfig(t, engine.URL()+",events=tcp://"+engine.EventsAddr()+",replay=tcp://*:"+port)).WaitExact()
}

func TestTokenizerIsFoundInTheHuggingFaceCache(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("HF_HUB_CACHE", cache)
	repo, commit := filepath.Join(cache, "models--org--name"), strings.Repeat("a", 40)
	kit.Must(t, os.MkdirAll(filepath.Join(repo, "refs"), 0o700))
	kit.Must(t, os.WriteFile(filepath.Join(repo, "refs", "main"), []byte(commit), 0o600))
	kit.Must(t, sim.WriteTokenizer(filepath.Join(repo, "snapshots", commit)))
	kit.Equal(t, "tokens", startExact(t, 1, sim.Config{Models: []string{"org/name"}}, withoutTokenizer).cache("a").Tokens, "local")
}

func TestDriftLosesTheAttestationUntilItIsEarnedAgain(t *testing.T) {
	for reason, faults := range map[string]sim.Faults{"cache hits": {ForgetCache: true}, "token counts": {OtherTemplate: true}} {
		f := startExact(t, 1, sim.Config{})
		body := newChat(1, words(rand.New(rand.NewPCG(1, 1)), 100)).add("user", "Hi").body()
		for range 40 {
			f.send(kit.ChatPath, body)
		}
		kit.Equal(t, "drifts while all is well", f.cache("a").Drifts, 0)
		f.engines[0].SetFaults(faults)
		kit.Eventually(t, "it drifts", func() bool {
			f.send(kit.ChatPath, body)
			return f.cache("a").Drifts > 0
		})
		kit.Equal(t, "logged", regexp.MustCompile("step=drift.*"+reason).MatchString(f.Log.String()), true)
		f.engines[0].SetFaults(sim.Faults{})
		f.WaitExact()
	}
}

func TestAttestationIsRepeated(t *testing.T) {
	f := startExact(t, 1, sim.Config{NoTokenize: true}, func(f *exactFleet) { f.config.AttestInterval = 20 * time.Millisecond })
	f.engines[0].SetFaults(sim.Faults{OtherTemplate: true})
	f.waitStep("tokens", "we count")
}

func TestReloadTurnsExactRoutingOnAndOff(t *testing.T) {
	f := startFleet(t, 1, sim.Config{Events: true}, func(f *exactFleet) { f.config.Routing = "rr" })
	kit.Equal(t, "probes under rr", f.engines[0].Stats().Requests, 0)
	f.config.Routing = "exact"
	kit.Must(t, f.Reload(f.config))
	f.WaitExact()
	f.config.Routing = "least-load"
	kit.Must(t, f.Reload(f.config))
	kit.Eventually(t, "it unsubscribes", func() bool { return f.engines[0].Subscribers() == 0 })
}

package attest_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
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

func TestReloadOfOtherSettingsKeepsTheIndex(t *testing.T) {
	f := startExact(t, 1, sim.Config{NoReplay: true})
	c := newChat(1, "Be brief.")
	f.turn(c)
	attested := *f.cache("a").AttestedAt
	f.config.AttestInterval, f.config.Tokenizers, f.config.BackendKey = time.Hour, nil, "new"
	kit.Must(t, f.Reload(f.config))
	kit.Eventually(t, "it is attested again", func() bool { return f.cache("a").AttestedAt.After(attested) })
	kit.Equal(t, "tokens", f.cache("a").Tokens, "tokenize")
	kit.Equal(t, "a hit", f.turn(c).predicted > 0, true)
}

func TestMissesCountWhereTheEngineLeavesZeroOut(t *testing.T) {
	f := startExact(t, 1, sim.Config{Engine: "sglang"})
	f.engines[0].SetFaults(sim.Faults{ForgetCache: true})
	body := newChat(1, words(rand.New(rand.NewPCG(1, 1)), 100)).add("user", "Hi").body()
	kit.Eventually(t, "it drifts", func() bool {
		f.send(kit.ChatPath, body)
		return f.cache("a").Drifts > 0
	})
	kit.Equal(t, "false hits are counted", f.Metric("warmgate_prediction_tokens_total", "predicted") > 0, true)

	note := startExact(t, 1, sim.Config{NoCachedTokens: true}).cache("a").Note
	kit.Equal(t, note, strings.Contains(note, "predictions go unchecked"), true)
}

func TestEvictionsUnderOverloadAreNoDrift(t *testing.T) {
	notHolding := func(f *exactFleet) { f.config.MaxHold = 0 }
	f := startExact(t, 1, sim.Config{Blocks: 200, MaxBatch: 1, DecodeStep: time.Millisecond, PrefillRate: 1e6}, notHolding)
	var clients sync.WaitGroup
	for seed := range uint64(12) {
		body := newChat(0, words(rand.New(rand.NewPCG(seed, 1)), 200)).add("user", "Hi").body()
		clients.Go(func() {
			for range 10 {
				kit.Equal(t, "status", f.Post(kit.ChatPath, body).Status, http.StatusOK)
			}
		})
	}
	clients.Wait()
	predicted, reported := f.Metric("warmgate_prediction_tokens_total", "predicted"), f.Metric("warmgate_prediction_tokens_total", "reported")
	kit.Equal(t, "most hits were lost in the queue", predicted > 2*reported, true)
	kit.Equal(t, "drifts", f.cache("a").Drifts, 0)
}

// behind puts the first engine behind a proxy whose hook may answer in its place.
func behind(hook func(http.ResponseWriter, *http.Request) (answered bool)) func(*exactFleet) {
	return func(f *exactFleet) {
		relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.engines[0].Addr()})
		relay.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !hook(w, r) {
				relay.ServeHTTP(w, r)
			}
		}))
		f.t.Cleanup(front.Close)
		f.config.Backends[0].Host = front.Listener.Addr().String()
	}
}

func TestFailingTokenizeRouteIsLeftAlone(t *testing.T) {
	var failing atomic.Bool
	var asked atomic.Int32
	f := startExact(t, 2, sim.Config{}, withoutTokenizer, behind(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/tokenize" || !failing.Load() {
			return false
		}
		asked.Add(1)
		w.WriteHeader(http.StatusInternalServerError)
		return true
	}))
	failing.Store(true)
	for range 60 {
		f.send(kit.ChatPath, kit.Chat)
	}
	fellBack := f.Metric("warmgate_cache_routed_total", `fallback="tokenize_failed"`)
	if n := asked.Load(); n == 0 || n > 5 || fellBack != float64(n) {
		t.Errorf("it was asked %d times, and %g requests fell back", n, fellBack)
	}
}

func TestFailedDiscoveryIsNotTakenForOneRank(t *testing.T) {
	var failed atomic.Bool
	f := startExact(t, 1, sim.Config{Ranks: 2}, behind(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/kv_event_sources" || failed.Swap(true) {
			return false
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	}), func(f *exactFleet) { f.config.Backends[0].Events = f.engines[0].EventsAddr() })
	kit.Equal(t, "ranks", f.cache("a").Ranks, 2)
}

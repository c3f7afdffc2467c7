package soak_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing"
)

var sickFor = flag.Duration("sick", 0, "how long each sick replica stays so; 0 skips that test")

const (
	wardSize = 8
	// An engine runs wardBatch requests at once, each for wardTokens steps of 50 ms × (1 + 16/64). That is 16 a second.
	wardBatch, wardTokens, wardStep = 16, 16, 50 * time.Millisecond
	halfLoad                        = wardSize * 16 / 2
	// The fleet is well for leadIn, and the router then has graceTime to find the sick replica.
	leadIn, graceTime = 5 * time.Second, 20 * time.Second
	// allowedRatio is how much the p99 of the time to the first token may grow.
	allowedRatio = 2
)

type sickness struct {
	name   string
	engine string
	// symptom is what status must show at some time.
	symptom routing.Symptom
	faults  sim.Faults
}

var sicknesses = []sickness{
	{"hung", "vllm", routing.Hung, sim.Faults{Hang: true}},
	{"answers 500", "vllm", routing.Failing, sim.Faults{Status: http.StatusInternalServerError}},
	{"answers 400", "trtllm", routing.Failing, sim.Faults{Status: http.StatusBadRequest}},
	{"ten times slower", "vllm", routing.Slow, sim.Faults{Slowdown: 10}},
	{"busy with other traffic", "vllm", routing.Busy, sim.Faults{}},
	{"asleep", "vllm", routing.Asleep, sim.Faults{Asleep: true}},
}

// TestOneSickReplica compares fleets that have one sick replica with a well one in the same run, at default settings and over TLS.
func TestOneSickReplica(t *testing.T) {
	if *sickFor <= graceTime {
		t.Skip("it needs -sick, for over ", graceTime)
	}
	seed := chooseSeed()
	t.Logf("seed %d; all figures are simulated", seed)
	for _, policy := range []string{"exact", "rr"} {
		var healthy time.Duration
		t.Run(policy+"/well", func(t *testing.T) {
			healthy = runWard(t, seed, policy, sickness{engine: "vllm"})
		})
		for _, s := range sicknesses {
			t.Run(policy+"/"+s.name, func(t *testing.T) {
				ratio := runWard(t, seed, policy, s).Seconds() / healthy.Seconds()
				t.Logf("that is %.2f times the well fleet's", ratio)
				if ratio > allowedRatio {
					t.Errorf("that is over %d", allowedRatio)
				}
			})
		}
	}
}

// ward is a router and its engines, under requests that arrive at random whatever becomes of the earlier ones.
type ward struct {
	*kit.Router
	t       *testing.T
	engines []*sim.Engine
	running sync.WaitGroup

	mu          sync.Mutex
	firstTokens []time.Duration
	failures    []string
}

// runWard returns the p99 of the time to the first token, for the requests that arrive after graceTime.
func runWard(t *testing.T, seed uint64, policy string, s sickness) time.Duration {
	w := startWard(t, policy, s.engine)
	random := rand.New(rand.NewPCG(seed, 0))
	w.arrive(random, leadIn, false)

	ctx, mend := context.WithCancel(t.Context())
	defer mend()
	// A stream that a hang catches in mid-answer cannot move. It ends when the replica is mended, if that is within a minute.
	w.engines[0].SetFaults(s.faults)
	if s.symptom == routing.Busy {
		w.bypass(ctx)
	}
	found := w.watchFor(ctx, s.symptom)
	w.arrive(random, graceTime, false)
	w.arrive(random, *sickFor-graceTime, true)
	mend()
	w.engines[0].SetFaults(sim.Faults{})
	w.running.Wait()

	if len(w.failures) > 0 {
		t.Errorf("%d requests failed; the first: %s", len(w.failures), w.failures[0])
	}
	switch after := <-found; {
	case s.symptom == "" && after > 0:
		t.Error("a replica of the well fleet had a symptom")
	case s.symptom != "" && (after == 0 || after > 15*time.Second && s.symptom == routing.Hung):
		t.Errorf("the symptom %s was found after %s", s.symptom, after)
	case after > 0:
		t.Logf("found after %s", after.Round(100*time.Millisecond))
	}
	slices.Sort(w.firstTokens)
	p99 := w.firstTokens[len(w.firstTokens)*99/100]
	t.Logf("p99 of the time to the first token: %s, of %d requests", p99.Round(time.Millisecond), len(w.firstTokens))
	return p99
}

func startWard(t *testing.T, policy, kind string) *ward {
	w, certificate := &ward{t: t}, kit.NewCertificate(t)
	var urls []string
	for range wardSize {
		engine := kit.Sim(t, sim.Config{Engine: kind, Events: true, MaxBatch: wardBatch, DecodeStep: wardStep, TLS: serving(certificate)})
		w.engines = append(w.engines, engine)
		urls = append(urls, engine.URL())
	}
	cfg := kit.ExactConfig(t, urls...)
	cfg.Routing, cfg.HealthInterval = policy, config.Default().HealthInterval
	cfg.TLSCert, cfg.TLSKey, cfg.BackendCA = certificate.CertFile, certificate.KeyFile, certificate.CertFile
	w.Router = kit.Start(t, cfg)
	w.URL = "https://" + w.Addr()
	w.Client.Transport = &http.Transport{TLSClientConfig: trusting(certificate), MaxIdleConnsPerHost: 1024}
	kit.Must(t, w.WaitReady(t.Context(), wardSize))
	if policy == "exact" {
		w.WaitExact()
	}
	return w
}

// arrive starts requests for that long. Each continues one of 64 system prompts.
func (w *ward) arrive(random *rand.Rand, lasting time.Duration, measured bool) {
	start := time.Now()
	for at := time.Duration(0); at < lasting; at += time.Duration(random.ExpFloat64() * float64(time.Second) / halfLoad) {
		system, question := random.IntN(64), random.Uint64()
		body := fmt.Sprintf(`{"stream":true,"max_tokens":%d,"messages":[{"role":"system","content":"%d %s"},{"role":"user","content":"%d %s"}]}`,
			wardTokens, system, strings.Repeat("the ", 200), question, strings.Repeat("and ", 100))
		time.Sleep(time.Until(start.Add(at)))
		w.running.Go(func() { w.ask(body, measured) })
	}
}

func (w *ward) ask(body string, measured bool) {
	sent := time.Now()
	var firstToken time.Duration
	var text []byte
	reply, err := w.Client.Post(w.URL+kit.ChatPath, "application/json", strings.NewReader(body))
	if err == nil {
		firstToken = time.Since(sent) // The router holds the head back until the first text, or for keep-alive.
		text, err = io.ReadAll(reply.Body)
		_ = reply.Body.Close()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil || !strings.Contains(string(text), `"finish_reason":"length"`) || !strings.HasSuffix(string(text), "data: [DONE]\n\n") {
		w.failures = append(w.failures, fmt.Sprintf("%.300q, error %v", text[max(len(text)-300, 0):], err))
	}
	if measured {
		w.firstTokens = append(w.firstTokens, firstToken)
	}
}

// bypass keeps the first engine's batch full, and as many requests again waiting.
func (w *ward) bypass(ctx context.Context) {
	var outsiders sync.WaitGroup
	w.t.Cleanup(outsiders.Wait)
	for range 2 * wardBatch {
		outsiders.Go(func() {
			for ctx.Err() == nil {
				w.Do(ctx, http.MethodPost, w.engines[0].URL()+completionsAPI.path, fmt.Sprintf(`{"prompt":"Hello","max_tokens":%d}`, wardTokens))
			}
		})
	}
}

// watchFor yields when the first replica showed the symptom, or with none given when any replica showed any. It yields 0 for never.
func (w *ward) watchFor(ctx context.Context, symptom routing.Symptom) <-chan time.Duration {
	found, start := make(chan time.Duration, 1), time.Now()
	go func() {
		defer close(found)
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			for i, r := range w.Status().Replicas {
				if r.Symptom != "" && (symptom == "" || i == 0 && r.Symptom == symptom) {
					found <- time.Since(start)
					return
				}
			}
		}
	}()
	return found
}

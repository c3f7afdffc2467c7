package testbed

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/launch"
)

func TestMain(m *testing.M) { kit.Main(m) }

var chat = client.Chat{Model: sim.DefaultModel, Text: "hello", Stream: true}.Body()

func connector(t *testing.T, setup probes.Setup) *Connector {
	setup.Config = config.Default()
	setup.Config.BackendKey, setup.Config.HandoffKey = "backend-key", "handoff-key"
	r, err := NewConnector(setup)
	kit.Must(t, err)
	return r
}

// attach names the engines a, b and so on.
func attach(t *testing.T, model string, urls ...string) *launch.Fleet {
	running := Running(kit.Config(t, urls...).Backends)
	fleet, err := running.Start(t.Context(), running.Plan(model).Deployments()[0], "")
	kit.Must(t, err)
	return fleet
}

func TestAwaitFleetKeepsTheEnginesOfOneModel(t *testing.T) {
	x, y := kit.Sim(t, sim.Config{Models: []string{"x"}}).URL(), kit.Sim(t, sim.Config{Models: []string{"y"}}).URL()
	r := connector(t, probes.Setup{})
	workers, err := r.AwaitFleet(t.Context(), attach(t, "y", x, y))
	kit.Must(t, err)
	kit.Equal(t, "only b", len(workers) == 1 && workers[0].Name == "b", true)
	for want, fleet := range map[string]*launch.Fleet{
		"choose one with --model": attach(t, "", x, y),
		`it serves "x", not "z"`:  attach(t, "z", x, y),
		"WARMGATE_BACKEND_KEY":    attach(t, "", kit.Sim(t, sim.Config{APIKey: "another"}).URL()),
	} {
		_, err := r.AwaitFleet(t.Context(), fleet)
		if failure, ok := errors.AsType[*launch.Failure](err); !ok || failure.Cause != NotReady || !strings.Contains(failure.Detail, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAWorkerThatWasOnlyHalfAskedIsNotReady(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	mock := kit.NewMock(t, func(_ http.ResponseWriter, r *http.Request) {
		interrupt()
		<-r.Context().Done()
	})
	_, err := connector(t, probes.Setup{}).Await(ctx, attach(t, "", mock.URL+",engine=sglang").Workers[0], "")
	kit.Equal(t, "it failed", err != nil, true)
}

func TestHandoffsMoveBlocksAndReturnTheLegThatFailed(t *testing.T) {
	for _, cfg := range []sim.Config{
		{Engine: "vllm", Ranks: 2}, {Engine: "sglang", Ranks: 2}, {Engine: "trtllm", HandoffKey: "handoff-key"}, {Engine: "trtllm", NoDisaggID: true},
	} {
		cfg.Role, cfg.APIKey, cfg.Blocks, cfg.HandoffTimeout = "prefill", "backend-key", 64, time.Hour
		prefill := kit.Sim(t, cfg)
		cfg.Role = "decode"
		decoder, r := kit.Sim(t, cfg), connector(t, probes.Setup{})
		w, err := r.AwaitFleet(t.Context(), attach(t, "", prefill.URL(), decoder.URL()))
		kit.Must(t, err)
		kit.Equal(t, cfg.Engine, r.Handoff(t.Context(), "id", w[0], w[1], chat).Answer().Abnormal(), "")
		kit.Equal(t, cfg.Engine+" pulls", decoder.Stats().Pulls, 1)
		for _, failing := range []*sim.Engine{prefill, decoder} {
			failing.SetFaults(sim.Faults{Status: http.StatusTeapot})
			kit.Equal(t, cfg.Engine+" status", r.Handoff(t.Context(), "id", w[0], w[1], chat).Status, http.StatusTeapot)
			failing.SetFaults(sim.Faults{})
		}
	}
	x := connector(t, probes.Setup{}).Handoff(t.Context(), "id", Worker{Kind: inference.LlamaCpp}, Worker{}, chat)
	kit.Equal(t, "error", x.Error, "llamacpp engines have no prefill/decode protocol")
}

func TestTheRouterHasItsOwnKeyAndTakesEventsOnlyIfAllowed(t *testing.T) {
	tokenizer := t.TempDir()
	kit.Must(t, sim.WriteTokenizer(tokenizer))
	for take, want := range map[bool]struct {
		routing     string
		subscribers int
	}{false: {"prefix", 0}, true: {"exact", 1}} {
		trtllm, r := kit.Sim(t, sim.Config{Engine: "trtllm", Events: true, APIKey: "backend-key"}), connector(t, probes.Setup{TakeEvents: take})
		workers, err := r.AwaitFleet(t.Context(), attach(t, "", trtllm.URL()))
		kit.Must(t, err)
		router, err := r.StartRouter(RouterOptions{Workers: workers, Routing: "exact", Tokenizer: tokenizer, LogFile: filepath.Join(t.TempDir(), "router.log")})
		kit.Must(t, err)
		t.Cleanup(router.Stop)
		kit.Eventually(t, "attestation ends", func() bool {
			cache := router.Status().Replicas[0].Cache
			return cache != nil && cache.Routing == want.routing && (take || cache.Step == "events")
		})
		request := client.Request{URL: router.URL + client.ChatPath, Body: chat}
		kit.Equal(t, "answer", router.Client.Post(t.Context(), request).Answer().Abnormal(), "")
		kit.Equal(t, "with the engines' key", r.Client().Post(t.Context(), request).Status, http.StatusUnauthorized)
		kit.Equal(t, "readers of events", trtllm.Subscribers(), want.subscribers)
	}
}

func TestTheRouterHidesNoBrokenStream(t *testing.T) {
	first, second, r := kit.Sim(t, sim.Config{}), kit.Sim(t, sim.Config{}), connector(t, probes.Setup{})
	r.setup.Config.Resumes = 2
	var workers []Worker
	for _, engine := range []*sim.Engine{first, second} {
		found, err := r.AwaitFleet(t.Context(), attach(t, "", engine.URL()))
		kit.Must(t, err)
		workers = append(workers, found...)
		engine.SetFaults(sim.Faults{CutAfter: 4})
	}
	router, err := r.StartRouter(RouterOptions{Workers: workers, Routing: "rr", LogFile: filepath.Join(t.TempDir(), "router.log")})
	kit.Must(t, err)
	t.Cleanup(router.Stop)
	kit.Must(t, router.WaitReady(t.Context(), 2))
	before := first.Stats().Requests + second.Stats().Requests
	reply := router.Client.Post(t.Context(), client.Request{URL: router.URL + client.ChatPath, Body: []byte(kit.ChatStream)})
	kit.Equal(t, "the answer is abnormal", reply.Answer().Abnormal() != "", true)
	kit.Equal(t, "requests to engines", first.Stats().Requests+second.Stats().Requests-before, 1)
}

func TestSimulatorsLeaveNothing(t *testing.T) {
	fleet, err := Simulators(FastSimulator).Start(t.Context(), SimulatedPlan().Deployments()[1], "")
	kit.Must(t, err)
	workers, err := connector(t, probes.Setup{}).AwaitFleet(t.Context(), fleet)
	candidates, decoders := ByRole(workers)
	kit.Equal(t, "2P1D", err == nil && len(candidates) == 2 && len(decoders) == 1, true)
	for range 2 {
		_, err = fleet.Stop()
		kit.Must(t, err)
	}
	_, err = os.Stat(fleet.Tokenizer)
	kit.Equal(t, "the tokenizer is gone", errors.Is(err, os.ErrNotExist), true)
}

package attest_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// twoNodes returns loopback addresses that stand for two machines.
func twoNodes(t *testing.T) []string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skipf("this system has only one loopback address: %v", err)
	}
	kit.Must(t, listener.Close())
	return []string{"127.0.0.2", "127.0.0.3"}
}

func byHostName(f *exactFleet) {
	f.config.Backends[0].Host = strings.Replace(f.engines[0].Addr(), "127.0.0.1", "localhost", 1)
}

// requireExactOnEachRank plays chats on the one replica, in which every prediction must hold and every rank have hits.
func (f *exactFleet) requireExactOnEachRank(ranks int) {
	f.t.Helper()
	kit.Equal(f.t, "ranks", f.cache("a").Ranks, ranks)
	for seed := range uint64(16 * ranks) {
		c := newChat(seed, fmt.Sprint(seed, " is the number of this chat, which shares no block with the others."))
		for range 2 {
			f.settle()
			got := f.turn(c)
			kit.Equal(f.t, "route and prediction", fmt.Sprint(got.route, got.predicted), fmt.Sprint("exact", got.reported))
		}
	}
	for rank := range ranks {
		if hits := f.engines[0].RankStats(rank).CachedTokens; hits < 400 { // Attestation alone has fewer.
			f.t.Errorf("rank %d found %d tokens cached", rank, hits)
		}
	}
}

func TestEventsAreReadWhereEachRankAnnouncesThem(t *testing.T) {
	nodes := twoNodes(t)
	for name, engine := range map[string]sim.Config{
		"vllm on one interface": {Ranks: 1, Nodes: nodes[:1]},
		"vllm on two nodes":     {Ranks: 4, Nodes: nodes},
		"sglang on two nodes":   {Engine: "sglang", Ranks: 4, AttentionDP: true, Nodes: nodes},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			startExact(t, 1, engine, byHostName).requireExactOnEachRank(engine.Ranks)
		})
	}
}

func TestAttentionRanksAreCountedWhereNoPublisherIsAnnounced(t *testing.T) {
	f := startExact(t, 1, sim.Config{Engine: "sglang", Ranks: 2, AttentionDP: true, Unannounced: true},
		func(f *exactFleet) { f.config.Backends[0].Events = f.engines[0].EventsAddr() })
	f.requireExactOnEachRank(2)
}

func TestTensorRTLLMIsFollowedOverZeroMQ(t *testing.T) {
	engine := sim.Config{Engine: "trtllm", Events: true, StreamEvents: true, Blocks: 64}
	advice := startFleet(t, 1, engine).waitStep("events", "no KV event").Advice
	kit.Equal(t, advice, strings.Contains(advice, "events=tcp://"), true)

	f := startExact(t, 1, engine, func(f *exactFleet) {
		f.config.Backends[0].Events, f.config.Backends[0].Replay = f.engines[0].EventsAddr(), f.engines[0].ReplayAddr()
	})
	f.requireExactOnEachRank(1)
	kit.Equal(t, "evictions were read", f.cache("a").RemovedBlocks > 0, true)
}

func TestEventsOutOfReachAreNamed(t *testing.T) {
	f := startFleet(t, 1, sim.Config{}, behind(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/kv_event_sources" {
			return false
		}
		fmt.Fprint(w, `{"0":{"endpoint":"ipc://events"}}`)
		return true
	}))
	advice := f.waitStep("events", `at "ipc://events", which the router cannot reach`).Advice
	kit.Equal(t, advice, strings.Contains(advice, "VLLM_HOST_IP"), true)
}

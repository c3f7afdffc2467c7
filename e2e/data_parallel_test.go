//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// nodeAddresses stand for two machines. Linux gives all of 127.0.0.0/8 to the loopback device.
var nodeAddresses = [2]string{"127.0.0.2", "127.0.0.3"}

// manualsEventConfig returns the value of --kv-events-config in the line that the manual gives for a command.
func manualsEventConfig(t *testing.T, command string) string {
	t.Helper()
	manual, err := os.ReadFile("../docs/routing.md")
	must(t, err)
	found := regexp.MustCompile(`(?s)` + command + ` .*?--kv-events-config '(.*?)'`).FindSubmatch(manual)
	if found == nil {
		t.Fatalf("the manual has no line for %s", command)
	}
	return string(found[1])
}

// vllmNodes returns the two nodes of a deployment, each with that many ranks and the manual's settings for KV events.
func vllmNodes(t *testing.T, ranks int) (nodes [2]engineSpec) {
	t.Helper()
	script, err := filepath.Abs("python/vllm_serve.py")
	must(t, err)
	_, rpcPort, err := net.SplitHostPort(freeAddress(t))
	must(t, err)
	spec := roomyVLLM.withArgs("--kv-events-config", manualsEventConfig(t, "vllm serve"),
		"--data-parallel-size", strconv.Itoa(2*ranks), "--data-parallel-size-local", strconv.Itoa(ranks),
		"--data-parallel-address", "127.0.0.1", "--data-parallel-rpc-port", rpcPort)
	spec.args = slices.Concat([]string{script, "serve", "model"}, spec.args[slices.Index(spec.args, "--served-model-name"):])
	nodes[0] = spec.withEnv("VLLM_HOST_IP=" + nodeAddresses[0])
	nodes[1] = spec.withEnv("VLLM_HOST_IP="+nodeAddresses[1]).withArgs("--data-parallel-start-rank", strconv.Itoa(ranks))
	return nodes
}

func TestDataParallelVLLM(t *testing.T) {
	buildWarmgate(t)
	t.Run("one server for two nodes", func(t *testing.T) {
		nodes := vllmNodes(t, 1)
		headless := launchEngine(t, nodes[1].withArgs("--headless"), "headless", freeAddress(t))
		t.Cleanup(headless.stop)
		server := startEngines(t, nodes[0].withArgs("--api-server-count", "1"))[0]
		server.url = strings.Replace(server.url, "127.0.0.1", "localhost", 1)
		for rank, source := range server.eventSources(t) {
			requireBoundTo(t, source.events, nodeAddresses[rank])
			requireBoundTo(t, source.replay, nodeAddresses[rank])
		}
		checkVLLMRanks(t, server, 0, 1)
	})
	t.Run("a server for each node", func(t *testing.T) {
		nodes := vllmNodes(t, 2)
		hybrid := []string{"--data-parallel-hybrid-lb", "--api-server-count", "1"}
		servers := startEngines(t, nodes[0].withArgs(hybrid...), nodes[1].withArgs(hybrid...))
		checkVLLMRanks(t, servers[1], 2, 3)
	})
}

// requireBoundTo checks that an engine's socket takes connections at one node's address, and not at the other's.
func requireBoundTo(t *testing.T, endpoint, want string) {
	t.Helper()
	_, port, err := net.SplitHostPort(strings.TrimPrefix(endpoint, "tcp://"))
	must(t, err)
	for _, host := range nodeAddresses {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", net.JoinHostPort(host, port))
		if err == nil {
			must(t, conn.Close())
		}
		if host == want && err != nil || host != want && !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%s should be bound to %s alone, and dialling %s gave: %v", endpoint, want, host, err)
		}
	}
}

// checkVLLMRanks sends concurrent chats to a server, and holds what the router booked to each rank to that rank's own
// counters. The engine's metrics name the ranks by their numbers in the whole deployment.
func checkVLLMRanks(t *testing.T, e *engine, numbers ...int) {
	t.Helper()
	r := startConcurrentRouter(t, []*engine{e})
	counted := func(rank int) tokens {
		label := fmt.Sprint("engine=", numbers[rank])
		return tokens{prompt: e.metric(t, "vllm:prompt_tokens_total", label), cached: e.metric(t, "vllm:prefix_cache_hits_total", label)}
	}
	before := []tokens{counted(0), counted(1)}
	for rank, booked := range requireTwoExactRanks(t, r, e) {
		want := before[rank].plus(tokens{prompt: booked.used.prompt, cached: booked.used.cached})
		if have := counted(rank); have != want {
			t.Errorf("rank %d has counted %+v, and the router's bookings come to %+v", numbers[rank], have, want)
		}
	}
}

// requireTwoExactRanks sends concurrent chats to a server, and returns the turns that the router sent to each rank.
func requireTwoExactRanks(t *testing.T, r *router, e *engine) (ranks [2]concurrentRun) {
	t.Helper()
	run := playConcurrentChats(t, r, []*engine{e})
	run.require(t, 0.95)
	for _, got := range run.turns {
		explained := r.admin.fetch(t, http.MethodGet, "/api/v1/requests/"+got.id, "").ok(t).body
		ranks[explained.Get("candidates.0.rank").Int()].add(t, got)
	}
	for rank, booked := range ranks {
		t.Logf("rank %d: %d of %d predictions equal; %+v", rank, booked.equal, len(booked.turns), booked.used)
		if len(booked.turns) < len(run.turns)/4 || booked.equal*10 < len(booked.turns)*9 || booked.used.hitRate() < 0.5 {
			t.Errorf("want rank %d to have a quarter of the turns, nine in ten of them predicted, and half its tokens cached", rank)
		}
	}
	return ranks
}

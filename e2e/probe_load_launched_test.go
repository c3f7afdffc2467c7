//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// One launch of each engine shows two things: where it listens, and that its chunks of several tokens are timed rightly.
func TestProbeLoadLaunched(t *testing.T) {
	const tokensInChunk = 4
	for name, planFor := range map[string]func(*testing.T) params{"vllm": vllmPlan, "sglang": sglangPlan} {
		t.Run(name, func(t *testing.T) {
			plan := planFor(t)
			plan["topologies"], plan["routings"] = []int{1}, []string{"exact"}
			engine := plan["engines"].([]params)[0]
			engine["args"] = append(engine["args"].([]string), fmt.Sprint("--stream-interval=", tokensInChunk))
			p := newProber(t, plan)
			run := p.launch(t, "load", "--concurrency=2", "--requests=4", "--duration", probeLimit.String(), "--input-tokens=256", "--output-tokens=33")
			listeners := map[string]net.IP{}
			for deadline := time.Now().Add(probeLimit); run.running() && time.Now().Before(deadline); time.Sleep(time.Second) {
				maps.Copy(listeners, p.listeners(t))
			}
			load := run.result(t, exitPass)
			if limits := load.Get("limits").Raw; strings.Contains(limits, "not exact") {
				t.Errorf("the router did not get the engine's events: %s", limits)
			}
			step := load.Get("steps.0")
			t.Log(step.Get("{ttft_ms.mean,tpot_ms,itl_ms,e2e_ms.mean,untimed}|@ugly"))
			// A chunk whose tokens have no text is not counted, and the first and last ones may be short.
			if tokens := step.Get("itl_ms.mean").Float() / step.Get("tpot_ms.mean").Float(); step.Get("untimed").Exists() || math.Abs(tokens-tokensInChunk) > 1 {
				t.Errorf("want every answer timed, and a gap of %d tokens, not %.2f", tokensInChunk, tokens)
			}

			t.Logf("the engine listened on %v", slices.Sorted(maps.Keys(listeners)))
			if len(listeners) < 3 {
				t.Error("want at least the API, the events and their replay")
			}
			for address, ip := range listeners {
				if !ip.IsLoopback() {
					t.Errorf("%s is not on loopback", address)
				}
			}
		})
	}
}

// listeners returns the TCP addresses on which this prober's engines listen now.
func (p *prober) listeners(t *testing.T) map[string]net.IP {
	t.Helper()
	proc, err := procfs.NewDefaultFS()
	must(t, err)
	var held []string
	for pid := range p.launched(t) {
		if process, err := proc.Proc(pid); err == nil {
			targets, _ := process.FileDescriptorTargets() // The process may just have ended.
			held = append(held, targets...)
		}
	}
	ipv4, err := proc.NetTCP() //nolint:staticcheck // Its replacement is a netlink library, which a test does not justify.
	must(t, err)
	ipv6, _ := proc.NetTCP6() //nolint:staticcheck // As above. A host may have no IPv6.
	found := map[string]net.IP{}
	for _, socket := range slices.Concat(ipv4, ipv6) {
		if socket.St == unix.BPF_TCP_LISTEN && slices.Contains(held, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			found[net.JoinHostPort(socket.LocalAddr.String(), fmt.Sprint(socket.LocalPort))] = socket.LocalAddr
		}
	}
	return found
}

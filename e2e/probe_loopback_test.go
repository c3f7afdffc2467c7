//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func TestProbeEnginesListenOnLoopback(t *testing.T) {
	for name, planFor := range map[string]func(*testing.T) params{"vllm": vllmPlan, "sglang": sglangPlan} {
		t.Run(name, func(t *testing.T) {
			plan := planFor(t)
			plan["topologies"], plan["routings"] = []int{1}, []string{"exact"}
			p := newProber(t, plan)
			run := p.launch(t, "qualify")
			listeners := map[string]net.IP{}
			for deadline := time.Now().Add(probeLimit); run.running() && time.Now().Before(deadline); time.Sleep(time.Second) {
				maps.Copy(listeners, p.listeners(t))
			}
			// The cell gets this far only if the router has read the engine's events.
			checkCells(t, run.result(t, exitCouldNotTell), cells{"converged exact": "PARTIAL_SINGLE_WORKER"})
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

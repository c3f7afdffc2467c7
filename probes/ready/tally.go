package ready

import (
	"slices"

	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/result"
)

// summary builds the result as gates are checked.
type tally struct {
	*result.Readiness
	misses []string // statuses
}

func (t *tally) pass(id, gate, detail string) {
	t.Gates = append(t.Gates, result.Gate{Name: id + ": " + gate, Verdict: result.Passed, Detail: detail})
}

func (t *tally) miss(id, gate string, verdict result.Verdict, status, detail string) {
	t.Gates = append(t.Gates, result.Gate{Name: id + ": " + gate, Verdict: verdict, Detail: detail})
	t.misses = append(t.misses, status)
}

func (t *tally) advise(id string, a session.Advice) {
	verdict := result.CouldNotTell
	if result.OutcomeOf(a.Status) == result.Fail {
		verdict = result.Failed
	}
	t.miss(id, "launch", verdict, a.Status, a.Reason+"; "+a.NextStep)
}

func (t *tally) limit(text string) {
	if !slices.Contains(t.Limits, text) {
		t.Limits = append(t.Limits, text)
	}
}

// countGPUs records the GPUs on which NVML sees each replica's processes. It must run before the replicas stop.
func (c *check) countGPUs(replicas []replica) {
	devices, _ := c.Setup.GPUs.Devices() // Without NVML, the GPUs are left unknown.
	for _, r := range replicas {
		c.Replicas[r.row].GPUs = launch.GPUsOf(devices, r.Worker.Worker)
	}
}

func (t *tally) conclude() {
	distinct := map[string]bool{}
	unseen := len(t.Replicas) == 0
	for _, r := range t.Replicas {
		unseen = unseen || r.ReadySeconds != nil && len(r.GPUs) == 0
		for _, uuid := range r.GPUs {
			distinct[uuid] = true
		}
	}
	if unseen || len(distinct) == 0 {
		t.limit("GPUs were not counted: NVML on this host does not see every replica's processes")
	} else {
		t.DistinctGPUs = new(len(distinct))
	}
	if t.Simulated {
		t.limit("Simulated engines show that the probe works, and nothing about any real engine")
	}
	t.Status = "PASS_READY_AND_GENERATING"
	t.Passed = len(t.misses) == 0
	if !t.Passed {
		failure := slices.IndexFunc(t.misses, func(status string) bool { return result.OutcomeOf(status) == result.Fail })
		t.Status = t.misses[max(failure, 0)]
	}
}

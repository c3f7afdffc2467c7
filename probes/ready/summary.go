package ready

import (
	"slices"

	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/result"
)

// summary builds the result as gates are checked.
type summary struct {
	*result.Readiness
	problems []string // statuses
}

func (s *summary) pass(id, gate, detail string) {
	s.Gates = append(s.Gates, result.Gate{Name: id + ": " + gate, Verdict: result.Passed, Detail: detail})
}

func (s *summary) addProblem(id, gate string, verdict result.Verdict, status, detail string) {
	s.Gates = append(s.Gates, result.Gate{Name: id + ": " + gate, Verdict: verdict, Detail: detail})
	s.problems = append(s.problems, status)
}

func (s *summary) advise(id string, a session.Advice) {
	verdict := result.CouldNotTell
	if result.OutcomeOf(a.Status) == result.Fail {
		verdict = result.Failed
	}
	s.addProblem(id, "launch", verdict, a.Status, a.Reason+"; "+a.NextStep)
}

func (s *summary) limit(text string) {
	if !slices.Contains(s.Limits, text) {
		s.Limits = append(s.Limits, text)
	}
}

// countGPUs records the GPUs on which NVML sees each replica's processes. It must run before the replicas stop.
func (c *check) countGPUs(replicas []replica) {
	devices, _ := c.Setup.GPUs.Devices() // Without NVML, the GPUs are left unknown.
	for _, r := range replicas {
		c.Replicas[r.row].GPUs = launch.GPUsOf(devices, r.Worker.Worker)
	}
}

func (s *summary) conclude() {
	distinct := map[string]bool{}
	unseen := len(s.Replicas) == 0
	for _, r := range s.Replicas {
		unseen = unseen || r.ReadySeconds != nil && len(r.GPUs) == 0
		for _, uuid := range r.GPUs {
			distinct[uuid] = true
		}
	}
	if unseen || len(distinct) == 0 {
		s.limit("GPUs were not counted: NVML on this host does not see every replica's processes")
	} else {
		s.DistinctGPUs = new(len(distinct))
	}
	if s.Simulated {
		s.limit("Simulated engines show that the probe works, and nothing about any real engine")
	}
	s.Status = "PASS_READY_AND_GENERATING"
	s.Passed = len(s.problems) == 0
	if !s.Passed {
		failure := slices.IndexFunc(s.problems, func(status string) bool { return result.OutcomeOf(status) == result.Fail })
		s.Status = s.problems[max(failure, 0)]
	}
}

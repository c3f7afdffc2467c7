package routing

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A Symptom is why a replica gets less than its share of requests, whatever its health checks say.
type Symptom string

// The symptoms, the gravest first. A replica that has several is given the gravest.
const (
	Asleep     Symptom = "asleep"
	Hung       Symptom = "hung"
	Failing    Symptom = "failing"
	Slow       Symptom = "slow"
	Busy       Symptom = "busy"       // with requests that did not come through the router
	Recovering Symptom = "recovering" // it was ejected, and its share is growing back
)

// Symptoms lists every symptom.
var Symptoms = [...]Symptom{Asleep, Hung, Failing, Slow, Busy, Recovering}

// Stopped reports whether a replica with this symptom answers nothing at all.
func (s Symptom) Stopped() bool { return s == Asleep || s == Hung }

// Verdict is what a replica's work has shown of it. It has no symptom if the replica is well.
type Verdict struct {
	Symptom Symptom
	// Reason is a sentence about the replica, which it calls "it". With no symptom, it may still tell of a long silence.
	Reason string
	// Share multiplies the replica's weight. It is from leastShare to 1.
	Share float64
	// Ejects says that the replica should get no requests at all.
	Ejects bool
}

// AsleepReason is the reason that goes with [Asleep].
const AsleepReason = "it is asleep, and gets nothing until it wakes"

// leastShare keeps a weight positive.
const leastShare = 0.01

// startingShare is what a replica gets when it returns from an ejection.
const startingShare = 0.1

var well = Verdict{Share: 1}

// Verdict returns the result of the last [Router.Review].
func (r *Replica) Verdict() Verdict { return *cmp.Or(r.verdict.Load(), &well) }

// setVerdict is called under the lock.
func (r *Replica) setVerdict(verdict *Verdict) {
	r.verdict.Store(verdict)
	r.wasSick = r.wasSick || verdict.Ejects && verdict.Symptom != Asleep
}

// takesTurns reports whether the replica is picked by round-robin. A decoder never is.
func (r *Replica) takesTurns() bool {
	return r.router.settings.Load().Routing == ByRoundRobin && r.Role != Decode
}

// ReviewInterval is how often [Router.Review] is to be called.
func (r *Router) ReviewInterval() time.Duration { return r.settings.Load().reviewInterval() }

func (s *Settings) hungAfter() time.Duration      { return cmp.Or(s.HungAfter, 10*time.Second) }
func (s *Settings) reviewInterval() time.Duration { return s.hungAfter() / 10 }

// Review judges each replica by its own work and by that of its peers, which are the replicas of the same model and
// role. The verdicts change the replicas' costs at once. Each [Monitor] is told if its replica should be ejected,
// and the requests that wait on a replica that has stopped are interrupted, so that they can be retried.
func (r *Router) Review() {
	sick := map[*Replica]*Verdict{}
	r.withLock(func() {
		now, v := r.now(), r.view.Load()
		for _, group := range v.peerGroups() {
			usual := baselineOf(group, now)
			for _, e := range group {
				verdict := e.judge(&usual, now)
				e.Replica.setVerdict(verdict)
				if verdict.Ejects && e.Health == Healthy {
					sick[e.Replica] = verdict
				}
			}
		}
		r.listAvoided()
	})
	for replica, verdict := range sick {
		replica.Monitor.Sick(*verdict)
	}
	// This follows the ejections, so that no retry goes to another replica that has stopped.
	r.withLock(func() {
		now, v := r.now(), r.view.Load()
		for i := range v.endpoints {
			if e := &v.endpoints[i]; e.Replica.Verdict().Symptom.Stopped() {
				e.interruptWaiting(v, now)
			}
		}
	})
}

// peerGroups sorts the endpoints by their main model and their role.
func (v *view) peerGroups() map[[2]string][]*Endpoint {
	groups := map[[2]string][]*Endpoint{}
	for i := range v.endpoints {
		if e := &v.endpoints[i]; len(e.Models) > 0 {
			key := [2]string{e.Models[0].ID, string(e.Replica.Role)}
			groups[key] = append(groups[key], e)
		}
	}
	return groups
}

// baseline is what is usual among the healthy replicas of one model and role. Each figure is a median, or 0 if unknown.
type baseline struct {
	weight    float64
	load      float64 // for each unit of weight, whoever sent it
	errorRate float64
	pace      [phases]float64
	prefill   prefillSample
}

func baselineOf(group []*Endpoint, now time.Time) (usual baseline) {
	var weights, loads, errorRates []float64
	var paces [phases][]float64
	for _, e := range group {
		if e.Health != Healthy {
			continue
		}
		m := e.Replica.measured()
		weights = append(weights, e.Weight)
		loads = append(loads, float64(e.Replica.Work().load()+m.outside)/e.Weight)
		errorRates = append(errorRates, m.errorRate)
		for phase := range phases {
			if _, middle := m.pace[phase].recent(e.Replica.clock(now)); middle > 0 {
				paces[phase] = append(paces[phase], middle)
			}
		}
		if m.prefill.tokens > usual.prefill.tokens {
			usual.prefill = m.prefill // The longest prompt says the most, so this one is no median.
		}
	}
	usual.weight, usual.load, usual.errorRate = median(weights), median(loads), median(errorRates)
	for phase := range phases {
		usual.pace[phase] = median(paces[phase])
	}
	return usual
}

// median takes the lower of two middle values, so that of two replicas the better one is the baseline.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// judge returns the replica's verdict. The caller holds the lock.
func (e *Endpoint) judge(usual *baseline, now time.Time) *Verdict {
	r := e.Replica
	m, last := r.measured(), r.Verdict()
	if r.asleep.Load() {
		return &Verdict{Symptom: Asleep, Reason: AsleepReason, Share: leastShare, Ejects: true}
	}
	if hung := r.judgeSilence(&m, usual, now); hung != nil {
		return hung
	}
	r.outside = m.outside
	switch {
	case e.Health == Healthy:
	case last.Symptom == Failing || last.Symptom == Slow:
		return &last // An ejected replica gets no requests that could show otherwise.
	case e.Health == Lagging:
		return cmp.Or(e.judgeOutsideLoad(usual), &well)
	default:
		return &well
	}
	failing, slow := r.judgeErrors(&m, usual), e.judgeSpeed(&m, usual, now)
	return cmp.Or(failing, slow, e.judgeOutsideLoad(usual), r.judgeRecovery(now), r.judgeLongSilence(), &well)
}

func (r *Replica) judgeRecovery(now time.Time) *Verdict {
	share := r.recoveryShare(now)
	if share == 1 {
		return nil
	}
	reason := fmt.Sprintf("it is returning from an ejection, and takes %.0f%% of its share so far", 100*share)
	return &Verdict{Symptom: Recovering, Reason: reason, Share: share}
}

// recoveryShare grows steadily to 1 after an ejection. A replica that returns has no
// load, so that it would otherwise get every request at once. The caller holds the lock.
func (r *Replica) recoveryShare(now time.Time) float64 {
	if r.returnedAt == 0 {
		return 1
	}
	elapsed, whole := time.Duration(r.clock(now)-r.returnedAt), r.router.settings.Load().SlowStart
	if elapsed >= whole {
		r.returnedAt = 0
		return 1
	}
	return startingShare + (1-startingShare)*max(elapsed.Seconds(), 0)/whole.Seconds()
}

// becameHealthy forgets what belongs to the outage that has just ended. The caller holds the lock.
func (r *Replica) becameHealthy(now time.Time) {
	// Round-robin floods nobody, so it holds back only a replica that may relapse.
	r.returnedAt = 0
	if r.healthyAt != 0 && (r.wasSick || !r.takesTurns()) {
		r.returnedAt = r.clock(now)
	}
	r.healthyAt, r.wasSick = r.clock(now), false
	r.slowReviews, r.outside = 0, 0
	r.progressAt.Store(max(r.progressAt.Load(), r.unansweredSince.Load(), r.canarySince.Load()))
	r.measure(func(m *measurements) { *m = measurements{activity: m.activity} })
	r.verdict.Store(cmp.Or(r.judgeRecovery(now), &well))
}

// Avoidance says why a replica got less than its share, or was ejected, when a request was placed.
type Avoidance struct {
	Replica string  `json:"replica"`
	Symptom Symptom `json:"symptom"`
	Reason  string  `json:"reason"`

	models []Model
}

// listAvoided makes a new list for decisions to share, and never changes an earlier one. The caller holds the lock.
func (r *Router) listAvoided() {
	var avoided []Avoidance
	for _, e := range r.view.Load().endpoints {
		if verdict := e.Replica.Verdict(); verdict.Symptom != "" && !e.Removed {
			avoided = append(avoided, Avoidance{e.Replica.Name, verdict.Symptom, verdict.Reason, e.Models})
		}
	}
	r.decisions.avoided = avoided
}

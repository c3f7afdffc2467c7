package routing

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/inference"
)

// clinic runs a router's reviews in virtual time, at the default settings. Its first replica is the patient.
type clinic struct {
	*testRouter
	clock   time.Time
	patient *Replica
	// sickCalls counts the times that the router has asked for each replica's ejection.
	sickCalls map[*Replica]int
}

type countingMonitor struct {
	noMonitor
	sick func()
}

func (m countingMonitor) Sick(Verdict) { m.sick() }

func newClinic(t *testing.T, routing string, replicas int) *clinic {
	c := &clinic{clock: time.Unix(1e9, 0), sickCalls: map[*Replica]int{}}
	settings := Settings{Routing: routing, Retries: 2, EjectAfter: 3, SlowStart: 30 * time.Second}
	c.testRouter = newTestRouter(t, Options{Settings: settings, MaxDecisions: 8, Now: func() time.Time { return c.clock }}, make([]Role, replicas)...)
	c.patient = c.replicas[0]
	for _, r := range c.replicas {
		r.Monitor = countingMonitor{sick: func() { c.sickCalls[r]++ }}
	}
	return c
}

type aborted bool

func (a *aborted) Abort() { *a = true }

// send places a request, on the given replica unless that is nil.
func (c *clinic) send(to *Replica, request *Request) *Lease {
	c.t.Helper()
	request.API = inference.Completions
	if to != nil {
		request.Pin = &Pin{Replica: to}
	}
	lease, err := c.Pick(c.t.Context(), request)
	if err != nil {
		c.t.Fatal(err)
	}
	lease.target.bound = false // The pin only stands in for the policy's choice.
	lease.Target().OnInterrupt(new(aborted))
	lease.Target().Sent(c.clock)
	return lease
}

func promptOf(tokens int) []byte { return make([]byte, tokens*bytesPerToken) }

// stream serves a whole stream of 32 tokens.
func (c *clinic) stream(l *Lease, firstToken, gap time.Duration) {
	c.clock = c.clock.Add(firstToken)
	l.Answering()
	l.FirstToken(c.clock)
	l.Target().RecordTexts(1, c.clock)
	c.clock = c.clock.Add(31 * gap)
	l.Target().RecordTexts(32, c.clock)
	tokens := len(l.request.Body) / bytesPerToken
	l.Done(Outcome{Status: http.StatusOK, Usage: inference.Usage{Prompt: tokens, Completion: 32, Reported: true, HasCached: true}})
}

// warmUp has each replica prefill 10,000 tokens a second, and generate a token in the time that gapOn gives.
func (c *clinic) warmUp(gapOn func(*Replica) time.Duration) {
	for range paceWindow {
		for _, r := range c.replicas {
			c.stream(c.send(r, &Request{Body: promptOf(2000), Stream: true}), 200*time.Millisecond, gapOn(r))
		}
		c.Review()
	}
}

func evenly(*Replica) time.Duration { return 20 * time.Millisecond }

// hungAfter reviews once a second, with canaries that get no answer. It returns when the patient was found hung, or 0.
func (c *clinic) hungAfter(limit time.Duration, each func()) time.Duration {
	for waited := time.Second; waited <= limit; waited += time.Second {
		c.clock = c.clock.Add(time.Second)
		each()
		c.Review()
		if c.patient.Verdict().Symptom == Hung {
			return waited
		}
		if silence, _ := c.patient.Silence(); silence >= 4*time.Second {
			c.patient.CanarySent()
		}
	}
	return 0
}

func TestHangIsToldFromLongWork(t *testing.T) {
	const never = 0
	for name, test := range map[string]struct {
		request    *Request
		showsSteps bool
		limit      time.Duration
		want       time.Duration
	}{
		"a stream":                                           {&Request{Body: promptOf(2000), Stream: true}, false, time.Minute, 10 * time.Second},
		"an unstreamed request":                              {&Request{Body: promptOf(2000)}, true, time.Minute, 10 * time.Second},
		"a short answer, with no counters":                   {&Request{Body: promptOf(100), MaxTokens: 16}, false, time.Minute, 10 * time.Second},
		"an answer of any length, and no counters":           {&Request{Body: promptOf(100)}, false, time.Hour, never},
		"a tool call that may be held back, and no counters": {&Request{Body: promptOf(100), Stream: true, Tools: true}, false, time.Hour, never},
		"200,000 tokens in one step":                         {&Request{Body: promptOf(200_000), Stream: true}, true, 3 * time.Minute, never},
		"a request that needs no model":                      {&Request{NeedsNoModel: true}, true, time.Minute, never},
	} {
		c := newClinic(t, ByLeastLoad, 2)
		c.warmUp(evenly)
		c.patient.RecordActivity(Activity{ShowsSteps: test.showsSteps}, Work{})
		lease := c.send(c.patient, test.request)
		got := c.hungAfter(test.limit, func() {})
		if interrupted := lease.Target().Interrupted(); got != test.want || interrupted != (got != never) || (c.sickCalls[c.patient] > 0) != interrupted {
			t.Errorf("%s: hung after %s, want %s; interrupted %t, %d calls for ejection", name, got, test.want, interrupted, c.sickCalls[c.patient])
		}
	}
}

func TestMovingCountersShowThatAReplicaWorks(t *testing.T) {
	c := newClinic(t, ByLeastLoad, 2)
	c.warmUp(evenly)
	c.send(c.patient, &Request{Body: promptOf(10)})
	step := func() {
		c.patient.RecordActivity(Activity{ShowsSteps: true, WorkedAfter: c.clock.Add(-time.Second)}, Work{})
	}
	if got := c.hungAfter(time.Hour, step); got != 0 {
		t.Errorf("hung after %s", got)
	}
}

func TestLongPromptsExcuseNoSilenceOnceTheyWereSeenToGoInChunks(t *testing.T) {
	c := newClinic(t, ByLeastLoad, 2)
	lease := c.send(c.patient, &Request{Body: promptOf(100_000), Stream: true})
	for range 20 {
		c.clock = c.clock.Add(time.Second)
		c.patient.RecordActivity(Activity{ShowsSteps: true, WorkedAfter: c.clock.Add(-time.Second)}, Work{})
		c.Review()
	}
	c.stream(lease, 0, 20*time.Millisecond)
	c.send(c.patient, &Request{Body: promptOf(100_000), Stream: true})
	if got := c.hungAfter(time.Minute, func() {}); got != 10*time.Second {
		t.Errorf("hung after %s, want 10s", got)
	}
}

func TestAFreeSlotShowsAHangWithNoCounters(t *testing.T) {
	c := newClinic(t, ByLeastLoad, 2)
	c.warmUp(evenly)
	c.send(c.patient, &Request{Body: promptOf(100)})
	c.hungAfter(5*time.Second, func() {})
	c.patient.CanaryAnswered(true) // So it runs two requests at once.
	if got := c.hungAfter(time.Minute, func() {}); got != 10*time.Second {
		t.Errorf("hung after %s, want 10s", got)
	}
}

func TestSilenceOutlastsClientsThatGiveUp(t *testing.T) {
	for tokens, want := range map[int]time.Duration{100: 7 * time.Second, 200_000: 0} {
		c := newClinic(t, ByLeastLoad, 2)
		c.warmUp(evenly)
		sent := c.clock
		lease := c.send(c.patient, &Request{Body: promptOf(tokens), Stream: true})
		c.hungAfter(3*time.Second, func() {})
		lease.Target().RecordAbandoned(sent)
		lease.Done(Outcome{Cause: "client_gone"})
		if got := c.hungAfter(time.Minute, func() {}); got != want {
			t.Errorf("%d tokens: hung after a further %s, want %s", tokens, got, want)
		}
	}
}

func TestOnlyRequestsThatCanFinishElsewhereAreInterruptedAtOnce(t *testing.T) {
	for replicas, canMove := range map[int]bool{1: false, 2: true} {
		c := newClinic(t, ByLeastLoad, replicas)
		c.warmUp(evenly)
		begun, waiting := c.send(c.patient, &Request{Stream: true}), c.send(c.patient, &Request{Stream: true})
		begun.Answering()
		c.hungAfter(time.Minute, func() {})
		if waiting.Target().Interrupted() != canMove || begun.Target().Interrupted() {
			t.Errorf("%d replicas: the waiting request is interrupted: %t, and the begun one: %t", replicas, waiting.Target().Interrupted(), begun.Target().Interrupted())
		}
		c.clock = c.clock.Add(time.Minute)
		c.Review()
		if got := begun.Target().Interrupted(); got != canMove {
			t.Errorf("%d replicas: after a minute, the begun answer is interrupted: %t", replicas, got)
		}
		c.patient.CanaryAnswered(true)
		c.Review()
		if got := c.patient.Verdict(); got != well {
			t.Errorf("after an answer the verdict is %+v", got)
		}
	}
}

// fail has a request fail on whichever replicas failsOn names, and be served by any other.
func (c *clinic) fail(failsOn func(*Replica) bool, record func(*Reservation)) {
	c.clock = c.clock.Add(2 * penaltyLife)
	lease := c.send(nil, &Request{})
	for failsOn(lease.Target().Replica) {
		record(lease.Target())
		if lease.Retry(c.t.Context(), Failure{Leg: lease.Target(), Accepted: true}) != nil {
			lease.Done(Outcome{Status: http.StatusInternalServerError, Cause: "engine_error"})
			return
		}
	}
	lease.Done(succeeded)
}

var failureKinds = map[string]func(*Reservation){
	"error":   func(res *Reservation) { res.RecordError(true) },
	"reset":   func(res *Reservation) { res.RecordReset(errors.New("reset")) },
	"refusal": (*Reservation).RecordRefusal,
}

func TestAReplicaIsBlamedOnlyForRequestsThatOthersServe(t *testing.T) {
	for name, record := range failureKinds {
		c := newClinic(t, ByRoundRobin, 3)
		for range 100 {
			c.fail(func(*Replica) bool { return true }, record)
			c.Review()
		}
		if len(c.sickCalls) > 0 || c.patient.Verdict() != well {
			t.Errorf("%s: a request that fails everywhere gave %v and %+v", name, c.sickCalls, c.patient.Verdict())
		}
		for range 12 {
			c.fail(func(r *Replica) bool { return r == c.patient }, record)
		}
		if len(c.sickCalls) != 1 || c.patient.Verdict().Symptom != Failing {
			t.Errorf("%s: a replica that fails alone gave %v and %+v", name, c.sickCalls, c.patient.Verdict())
		}
	}
}

func TestAnErrorRateCountsOnlyBesideBetterPeers(t *testing.T) {
	for name, test := range map[string]struct {
		peersFail bool
		want      Symptom
	}{"alone": {false, Failing}, "like its peers": {true, ""}} {
		c := newClinic(t, ByRoundRobin, 3)
		for i := range 90 {
			lease := c.send(nil, &Request{})
			if i%2 == 0 && (test.peersFail || lease.Target().Replica == c.patient) {
				lease.Target().RecordError(true) // It comes in mid-stream, so nothing can be retried.
				lease.Done(Outcome{Status: http.StatusOK, Cause: "engine_stream_error"})
			} else {
				lease.Done(succeeded)
			}
		}
		c.Review()
		if got := c.patient.Verdict(); got.Symptom != test.want || (got.Share < 0.5) != (test.want != "") {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func (c *clinic) slowPatient(r *Replica) time.Duration {
	if r == c.patient {
		return 200 * time.Millisecond
	}
	return 20 * time.Millisecond
}

// placed counts the patient's part of n requests that all stay in flight.
func (c *clinic) placed(n int) (count int) {
	var leases []*Lease
	for range n {
		leases = append(leases, c.send(nil, &Request{ID: "last"}))
	}
	for _, lease := range leases {
		if lease.Target().Replica == c.patient {
			count++
		}
		lease.Done(Outcome{Cause: "client_gone"})
	}
	return count
}

func TestShareFallsWithSpeedAndReturns(t *testing.T) {
	c := newClinic(t, ByLeastLoad, 3)
	c.warmUp(c.slowPatient)
	verdict := c.patient.Verdict()
	if verdict.Symptom != Slow || verdict.Share < 0.09 || verdict.Share > 0.11 || verdict.Ejects {
		t.Fatalf("the verdict is %+v", verdict)
	}
	if got := c.placed(210); got < 8 || got > 11 {
		t.Errorf("it got %d of 210 requests, want about 10", got)
	}
	if e, _ := c.Explain("last"); len(e.Avoided) != 1 || !strings.Contains(e.Avoided[0].Reason, "generates 9.6 times as slowly") {
		t.Errorf("explain has %+v", e.Avoided)
	}
	if got := c.placed(6); got != 0 {
		t.Errorf("while its peers had room, it got %d requests", got)
	}
	for trials := 0; c.patient.Verdict() != well; trials++ {
		if trials == paceWindow {
			t.Fatalf("it is still %+v", c.patient.Verdict())
		}
		c.clock = c.clock.Add(6 * time.Second)
		if c.placed(3) != 1 {
			t.Fatal("it got no request by which to show that it has recovered")
		}
		c.stream(c.send(c.patient, &Request{Body: promptOf(2000), Stream: true}), 200*time.Millisecond, 20*time.Millisecond)
		c.Review()
	}
	if got := c.placed(30); got != 10 {
		t.Errorf("once well, it got %d of 30 requests", got)
	}
}

func TestRoundRobinTakesTurnsUntilASlowReplicaIsEjected(t *testing.T) {
	c := newClinic(t, ByRoundRobin, 3)
	c.warmUp(c.slowPatient)
	if got := c.placed(30); got != 10 || c.sickCalls[c.patient] == 0 {
		t.Errorf("it got %d of 30 requests, and %d calls for its ejection", got, c.sickCalls[c.patient])
	}
}

func TestALowWeightExcusesASlowReplica(t *testing.T) {
	c := newClinic(t, ByLeastLoad, 3)
	c.change(func(e *Endpoint) { e.Weight = 0.15 })
	c.warmUp(c.slowPatient)
	if got := c.patient.Verdict(); got != well {
		t.Errorf("the verdict is %+v", got)
	}
}

// change edits the patient's endpoint.
func (c *clinic) change(edit func(*Endpoint)) {
	endpoints := append([]Endpoint(nil), c.view.Load().endpoints...)
	edit(&endpoints[0])
	c.SetEndpoints(endpoints)
}

func TestUnevenRequestsMakeNoReplicaSlow(t *testing.T) {
	c := newClinic(t, ByLeastLoad, 8)
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		for _, r := range c.replicas {
			firstToken := time.Duration(random.ExpFloat64() * float64(300*time.Millisecond))
			gap := time.Duration((0.5 + random.Float64()) * float64(20*time.Millisecond))
			c.stream(c.send(r, &Request{Body: promptOf(1000 + random.IntN(3000)), Stream: true}), firstToken, gap)
		}
		c.Review()
		for _, r := range c.replicas {
			if got := r.Verdict(); got != well {
				t.Fatalf("%s is %+v", r.Name, got)
			}
		}
	}
}

func TestOutsideTrafficCountsAsLoad(t *testing.T) {
	c := newClinic(t, ByLeastLoad, 2)
	own := c.send(c.patient, &Request{Sequences: 40})
	for _, requests := range []int{45, 45, 90} { // The first two are its own, give or take, and the third may be stale.
		c.patient.RecordActivity(Activity{Requests: requests}, Work{})
		c.Review()
		if got := c.patient.Verdict(); got != well {
			t.Fatalf("with %d requests it is %+v", requests, got)
		}
	}
	own.Done(succeeded)
	c.patient.RecordActivity(Activity{Requests: 20, WorkedAfter: c.clock}, Work{})
	c.Review()
	if got, verdict := c.placed(40), c.patient.Verdict(); got != 10 || verdict.Symptom != Busy {
		t.Errorf("it got %d of 40 requests, want 10, and is %+v", got, verdict)
	}
}

func TestARequestWeighsAsItsSequences(t *testing.T) {
	for _, routing := range []string{ByLeastLoad, ByExactCache} {
		c := newClinic(t, routing, 2)
		heavy := c.send(c.patient, &Request{Sequences: 16384})
		if got := c.placed(100); got != 0 {
			t.Errorf("%s: it got %d requests beside one of 16,384 choices", routing, got)
		}
		heavy.Done(succeeded)
		c.requireIdle()
	}
}

func TestAReplicaReturnsGradually(t *testing.T) {
	for _, routing := range []string{ByLeastLoad, ByRoundRobin} {
		c := newClinic(t, routing, 2)
		c.change(func(e *Endpoint) { e.Health = Unhealthy })
		c.change(func(e *Endpoint) { e.Health = Healthy })
		if routing == ByRoundRobin {
			if got := c.placed(110); got != 55 {
				t.Errorf("after a restart, round-robin gave it %d of 110 requests", got)
			}
			c.warmUp(c.slowPatient)
			c.change(func(e *Endpoint) { e.Health = Unhealthy })
			c.change(func(e *Endpoint) { e.Health = Healthy })
		}
		for _, want := range []int{10, 39, 55} {
			c.Review()
			if got := c.placed(110); got < want-1 || got > want+1 {
				t.Errorf("%s: it got %d of 110 requests, want %d", routing, got, want)
			}
			c.clock = c.clock.Add(15 * time.Second)
		}
	}
}

func TestARequestThatCannotBePinnedIsBookedToNoRank(t *testing.T) {
	c := newClinic(t, ByPrefix, 1)
	c.patient.OpenCache(2, 1000)
	for api, wantRanks := range map[inference.API]int{inference.Responses: 0, inference.Messages: 2} {
		lease, err := c.Pick(t.Context(), &Request{API: api, Body: []byte(`{"input":"Hello"}`)})
		if err != nil {
			t.Fatal(err)
		}
		booked := c.patient.ranks()[0].requests + c.patient.ranks()[1].requests
		if predicted := lease.request.Record.Prediction.Match != ""; lease.Target().Ranks != wantRanks || booked != wantRanks/2 || predicted != (booked > 0) {
			t.Errorf("%s: pinned among %d ranks, booked to %d, predicted %t", api, lease.Target().Ranks, booked, predicted)
		}
		lease.Done(succeeded)
	}
}

func TestAQuickSampleDoesNotCondemnALongPrefill(t *testing.T) {
	for name, sample := range map[string]func(*clinic){
		"a hit that the engine did not report": func(c *clinic) {
			lease := c.send(c.patient, &Request{Body: promptOf(9000), Stream: true})
			c.clock = c.clock.Add(50 * time.Millisecond)
			lease.FirstToken(c.clock)
			lease.Done(succeeded)
		},
		"a prefill beside a stream, with no counters": func(c *clinic) {
			c.stream(c.send(c.patient, &Request{Body: promptOf(200_000), Stream: true}), 40*time.Second, time.Millisecond)
		},
	} {
		c := newClinic(t, ByLeastLoad, 2)
		sample(c)
		c.send(c.patient, &Request{Body: promptOf(200_000), Stream: true})
		if got := c.hungAfter(100*time.Second, func() {}); got != 0 {
			t.Errorf("after %s: hung after %s", name, got)
		}
	}
}

func TestOtherRoutersSayWhatCouldExplainASilence(t *testing.T) {
	for name, test := range map[string]struct {
		load Load
		want time.Duration
	}{
		"unseen requests": {Load{InFlight: 5}, 0},
		"silent streams":  {Load{InFlight: 5, SilentStreams: 5, SilentPrompt: 100}, 10 * time.Second},
		"a long prompt":   {Load{InFlight: 1, SilentStreams: 1, SilentPrompt: 200_000}, 0},
	} {
		c := newClinic(t, ByLeastLoad, 2)
		c.warmUp(evenly)
		test.load.URL = c.patient.URL
		c.SetPeerLoad(new(PeerLoad), []Load{test.load})
		c.send(c.patient, &Request{Body: promptOf(100), Stream: true})
		if got := c.hungAfter(time.Minute, func() {}); got != test.want {
			t.Errorf("%s: hung after %s, want %s", name, got, test.want)
		}
		if own := c.Loads()[0]; own.SilentStreams != 1 || own.SilentPrompt != 100 {
			t.Errorf("%s: it tells the others %+v", name, own)
		}
	}
}

func TestFaultsOfAnOutageThatHasEndedEjectNobody(t *testing.T) {
	c := newClinic(t, ByLeastLoad, 2)
	c.send(c.replicas[1], &Request{Sequences: 100}) // The others therefore go to the patient first.
	var retried []*Lease
	for range 3 {
		lease := c.send(nil, &Request{})
		lease.Target().RecordReset(errors.New("reset"))
		if err := lease.Retry(t.Context(), Failure{Leg: lease.Target(), Accepted: true}); err != nil {
			t.Fatal(err)
		}
		retried = append(retried, lease)
	}
	c.stream(c.send(c.patient, &Request{Stream: true}), time.Second, time.Millisecond)
	for _, lease := range retried {
		lease.Done(succeeded)
	}
	if len(c.sickCalls) > 0 {
		t.Errorf("the verdict is %+v", c.patient.Verdict())
	}
}

func TestARequestThatCannotBeRetriedWaitsForASleepingReplica(t *testing.T) {
	c := newClinic(t, ByLeastLoad, 2)
	c.Configure(Settings{})
	lease, err := c.Pick(t.Context(), new(Request))
	if err != nil || lease.Target().Replica != c.patient {
		t.Fatal("the patient did not get the request: ", err)
	}
	lease.Target().OnInterrupt(new(aborted))
	lease.Target().Sent(c.clock)
	c.patient.RecordSleep(true)
	c.Review()
	if lease.Target().Interrupted() {
		t.Error("it was interrupted")
	}
}

package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/proxy/upstream"
)

// A replica that is out of service is asked again soon, then at a steady pace for as long as it takes.
const (
	minCheckGap  = 100 * time.Millisecond
	downCheckGap = time.Second
)

type health struct {
	state      State // Starting, Ready or Ejected
	reason     string
	since      time.Time
	failures   int
	checked    bool      // at least once
	busy       bool      // the last check was answered with 429 or 503
	restUntil  time.Time // passing checks do not bring it back before then
	endSpell   context.CancelFunc
	firstCheck chan struct{}
	nextCheck  chan struct{} // closed when the next check to start has been judged
}

type checkResult struct {
	listing  engine.Listing // empty if the list could not be read
	version  string
	facts    *Facts          // nil if it was ready already
	settings engine.Settings // nil unless they were asked for
	err      error
}

func (r *Replica) monitor(ctx context.Context) {
	downGap, previous := minCheckGap, time.Now()
	for {
		r.fleet.mu.Lock()
		judged, wasReady, hasSettings := r.nextCheck, r.state == Ready, r.settings != nil
		r.nextCheck = make(chan struct{})
		r.fleet.mu.Unlock()

		s, started := r.fleet.Settings(), time.Now()
		result := r.check(ctx, s, wasReady, hasSettings)
		ready := ctx.Err() == nil && r.judge(result, s, previous)
		close(judged)

		// Jitter keeps a large fleet's checks from falling together.
		gap := s.HealthInterval - rand.N(s.HealthInterval/10+1)
		if ready {
			downGap = minCheckGap
		} else {
			gap, downGap = min(gap, downGap), min(2*downGap, downCheckGap)
		}
		previous = started
		if !sleep(ctx, min(gap, minCheckGap), nil) || !sleep(ctx, gap-minCheckGap, r.checkNow) {
			return
		}
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// check reads the model list each time: adapters come and go, and engines guard it but not /health.
func (r *Replica) check(ctx context.Context, s *Settings, wasReady, hasSettings bool) (result checkResult) {
	ctx, cancel := context.WithTimeout(ctx, s.HealthTimeout)
	defer cancel()
	client := r.Client()
	if result.err = client.Health(ctx); result.err != nil {
		return result
	}
	if result.listing, result.err = client.Models(ctx); result.err != nil {
		return result
	}
	if r.Engine != "" {
		result.listing.Kind = inference.Engine(r.Engine)
	}
	if result.err = client.CheckKey(ctx, result.listing.Kind); result.err == nil && !wasReady {
		result.version = client.Version(ctx, result.listing.Kind)
		result.facts, result.err = r.learnFacts(ctx, client, result.listing)
	}
	if result.err == nil && s.Capacity != nil && (!wasReady || !hasSettings) {
		result.settings, _ = client.Settings(ctx, result.listing.Kind, result.listing.Models[0]) // Those that it does not tell cannot differ.
	}
	return result
}

// judge applies a check's result and reports whether r is ready. It publishes a view only on a change.
func (r *Replica) judge(result checkResult, s *Settings, previousCheck time.Time) (ready bool) {
	f := r.fleet
	f.mu.Lock()
	var changed bool
	if result.err == nil {
		changed = r.passed(result)
	} else {
		changed = r.failed(result.err, s, previousCheck)
	}
	changed, r.checked, ready = changed || !r.checked, true, r.state == Ready
	f.mu.Unlock()
	if changed {
		f.change(func() {})
	}
	return ready
}

func (r *Replica) passed(result checkResult) (changed bool) {
	r.failures, r.busy = 0, false
	// A check that began before an ejection knows too little to end it.
	if time.Now().Before(r.restUntil) || r.state != Ready && result.facts == nil {
		return false
	}
	// Entries are compared by id: vLLM stamps them with the time of each request.
	changed = !slices.EqualFunc(r.listing.Models, result.listing.Models, func(a, b engine.Model) bool { return a.ID == b.ID })
	if result.settings != nil || r.state != Ready {
		r.settings, changed = result.settings, true
	}
	sameModel := r.state == Ready && r.listing.Models[0].ID == result.listing.Models[0].ID
	r.listing, r.reason = result.listing, ""
	if !sameModel {
		r.beginSpell()
	}
	if r.state == Ready {
		return changed
	}
	r.breaks.Store(0) // They were of the outage that has just ended.
	r.state, r.since, r.version, r.facts = Ready, time.Now(), result.version, result.facts
	r.fleet.log.Info("replica ready", "replica", r.Name, "engine", r.listing.Kind, "engine_version", r.version,
		"models", len(r.listing.Models), "simulated", r.listing.Simulated)
	return true
}

func (r *Replica) beginSpell() {
	r.endSpell()
	ctx, end := context.WithCancel(r.life)
	r.endSpell = end
	listing := r.listing
	r.fleet.monitors.Go(func() {
		r.spell.Lock()
		defer r.spell.Unlock()
		r.fleet.onReady(ctx, r, listing)
	})
}

func (r *Replica) failed(err error, s *Settings, previousCheck time.Time) (changed bool) {
	reason, status := explain(err, s), engine.StatusOf(err)
	busy := status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests
	changed, r.busy = busy != r.busy, busy
	switch {
	case r.state != Ready:
		if r.state == Starting && r.failures == 0 {
			r.fleet.log.Info("waiting for replica", "replica", r.Name, "reason", reason)
		}
		r.failures, r.reason = 1, reason
	case isLocal(err):
		r.reason = "the router could not check it: " + reason
	case upstream.IsTimeout(err) && r.workedSince(previousCheck):
		// An overloaded engine answers its health route last. Work done says more.
		r.failures, r.reason = 0, "still serving, though "+reason
	default:
		r.failures++
		if r.failures >= s.HealthFailures || isAbsent(err) {
			r.eject(reason)
			return true
		}
		r.reason = fmt.Sprintf("%d of %d checks failed: %s", r.failures, s.HealthFailures, reason)
	}
	return changed
}

// eject keeps new requests from r. It never cuts those in flight.
func (r *Replica) eject(reason string) {
	r.state, r.reason, r.since = Ejected, reason, time.Now()
	r.endSpell()
	r.fleet.metrics.Ejected(r.Name)
	r.fleet.log.Warn("replica ejected", "replica", r.Name, "reason", reason)
}

// Recheck asks for a check now. The channel is closed once a new verdict is in the View.
func (r *Replica) Recheck() <-chan struct{} {
	r.fleet.mu.Lock()
	defer r.fleet.mu.Unlock()
	if !r.checked {
		return r.firstCheck
	}
	signal(r.checkNow)
	return r.nextCheck
}

func explain(err error, s *Settings) string {
	status := engine.StatusOf(err)
	dial, _ := errors.AsType[*net.OpError](err)
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		if s.Key == "" {
			return err.Error() + ": the engine wants a key; set WARMGATE_BACKEND_KEY"
		}
		return err.Error() + ": the engine refuses the key in WARMGATE_BACKEND_KEY or --backend-key-file"
	case status/100 == 3:
		return err.Error() + ": redirects are not followed; give the engine's own URL"
	case errors.Is(err, context.DeadlineExceeded) && dial == nil:
		return fmt.Sprintf("its health check got no answer in %s", s.HealthTimeout)
	case dial != nil && dial.Op == "dial":
		return "cannot connect: " + dial.Err.Error()
	default:
		// A server that speaks no HTTP is quoted in the error, and may have echoed the request.
		text := err.Error()
		if s.Key != "" {
			text = strings.ReplaceAll(text, s.Key, "[key]")
		}
		return fmt.Sprintf("%.300s", text)
	}
}

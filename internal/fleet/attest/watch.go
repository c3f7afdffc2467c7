package attest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/dispatch"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/engine/feed"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing/prompt"
)

// After a failure, attestation is tried again at growing gaps, up to the interval.
const (
	firstRetry           = 500 * time.Millisecond
	maxRetry             = 5 * time.Minute
	maxInconclusiveRetry = 15 * time.Second
)

// watch looks after one replica under one routing policy.
type watch struct {
	attestor *Attestor
	exact    bool // else routing is by prefix
	replica  *fleet.Replica
	kind     inference.Engine
	model    engine.Model
	again    chan struct{} // asks for an attestation now

	// Changed only by run's goroutine, and under mu.
	cache engine.Cache
	site  *dispatch.Site
	feed  *feed.Feed

	stopFeed    func()
	credentials uint64 // those that the feed was started with
	lastProbe   sentProbe

	mu           sync.Mutex
	failure      *failure // nil while trusted
	upsets       int      // times that history was lost; an attestation that saw one proves nothing
	encoder      prompt.Encoder
	attestedAt   time.Time
	note         string
	notedAt      time.Time
	drift        driftDetector
	drifts       int64
	driftRest    time.Duration
	distrusted   prompt.Encoder // whose counts drifted in service, though it passed the trial chats
	distrustedAt time.Time
}

func newWatch(a *Attestor, settings Settings, replica *fleet.Replica, listing engine.Listing) *watch {
	w := &watch{
		attestor: a, exact: settings.Routing == "exact", replica: replica, kind: listing.Kind, model: listing.Models[0],
		again: make(chan struct{}, 1), stopFeed: func() {},
	}
	if w.exact {
		w.failure = &failure{step: stepPending, reason: "the first attestation is under way"}
	}
	return w
}

func (w *watch) run(ctx context.Context) {
	defer func() {
		w.stopFeed()
		if w.site != nil { // Whatever ended the watch may have emptied the engine's cache.
			w.site.SetTrust(dispatch.Trust{Fallback: stepPending})
			w.site.ForgetPlacements()
		}
	}()
	for retry := firstRetry; ctx.Err() == nil; {
		interval := w.attestor.current().Interval
		gap := interval - rand.N(interval/10+1)
		switch f := w.round(ctx); {
		case f == nil:
			retry = firstRetry
		case f.inconclusive:
			gap, retry = min(gap, retry), min(2*retry, maxInconclusiveRetry)
		default:
			gap, retry = min(gap, retry), min(2*retry, maxRetry)
		}
		select {
		case <-ctx.Done():
		case <-time.After(gap):
		case <-w.again:
			// Without a rest, a replica that passes trials and drifts in service would hardly ever be off.
			w.mu.Lock()
			rest := w.driftRest
			w.mu.Unlock()
			pause.For(ctx, min(max(rest, firstRetry), interval))
		}
	}
}

// round asks the engine about its cache, and attests it if routing is exact.
func (w *watch) round(ctx context.Context) *failure {
	w.attestor.rounds.RLock()
	defer w.attestor.rounds.RUnlock()
	w.mu.Lock()
	upsets := w.upsets
	w.mu.Unlock()
	f := w.discover(ctx)
	if !w.exact {
		return f
	}
	var found proof
	if f == nil {
		found, f = w.attest(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case ctx.Err() != nil || f == nil && upsets != w.upsets:
		return inconclusive(stepEvents, errors.New("they broke off meanwhile"))
	case f == nil:
		w.trust(found)
	case !f.inconclusive || w.failure != nil:
		w.distrust(f)
	}
	return f
}

// trust and distrust are called under mu.
func (w *watch) trust(p proof) {
	if w.failure != nil || w.encoder.String() != p.encoder.String() {
		w.attestor.log.Info("replica attested", "replica", w.replica.Name, "tokens", p.encoder.String(), "note", p.note)
		w.drift.reset()
	} else {
		w.driftRest = 0 // It has served a whole interval.
	}
	w.failure, w.encoder, w.attestedAt, w.note = nil, p.encoder, time.Now(), p.note
	w.site.SetTrust(dispatch.Trust{Encoder: p.encoder, Dialect: p.dialect, ReportsHits: p.reportsHits, Witness: w})
}

func (w *watch) distrust(f *failure) {
	if w.failure == nil || w.failure.step != f.step {
		// Some engines have no events to follow, and that is nobody's fault.
		level := slog.LevelWarn
		if engine.EventsAdvice(w.kind) == "" || w.replica.Events == config.EventsOff {
			level = slog.LevelInfo
		}
		w.attestor.log.Log(context.Background(), level, "replica routed by prefix", "replica", w.replica.Name, "step", f.step, "reason", f.reason, "advice", f.advice)
	}
	w.failure = f
	if w.site != nil {
		w.site.SetTrust(dispatch.Trust{Fallback: f.step})
	}
}

func (w *watch) attestAgain() {
	select {
	case w.again <- struct{}{}:
	default:
	}
}

// broke is told that a rank's history was lost, and its index emptied.
func (w *watch) broke(_ int, reason string) {
	if reason == feed.BrokeGap {
		return // It is the same engine, and the index recovers by itself.
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.upsets++
	f := fail(stepEvents, "", "a batch of its KV events could not be decoded")
	if reason != feed.BrokeUndecodable {
		f = fail(stepEvents, "", "its KV events broke off (%s), so it may have restarted", strings.TrimSuffix(reason+": "+w.feed.Status().Problem, ": "))
		w.site.ForgetPlacements()
		w.attestAgain()
	}
	if w.failure == nil {
		w.distrust(f)
		w.attestAgain()
	}
}

// EncodeFailed implements dispatch.Witness. One request may be to blame, so it takes no trust away.
func (w *watch) EncodeFailed(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.note = fmt.Sprintf("a request could not be tokenized: %.300s", err)
	if time.Since(w.notedAt) > time.Minute {
		w.notedAt = time.Now()
		w.attestor.log.Warn("request routed by prefix", "replica", w.replica.Name, "reason", w.note)
	}
}

// Compare implements dispatch.Witness.
func (w *watch) Compare(outcome dispatch.Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure != nil {
		return
	}
	reason, ofTokens := w.drift.add(outcome)
	if reason == "" {
		return
	}
	w.drifts++
	if ofTokens {
		w.distrusted, w.distrustedAt = w.encoder, time.Now()
	}
	w.driftRest = min(max(2*w.driftRest, firstRetry), maxRetry)
	w.distrust(fail(stepDrift, "", "%s", reason))
	w.attestAgain()
}

func (w *watch) report() *feed.Report {
	w.mu.Lock()
	r := &feed.Report{Routing: "prefix", Ranks: w.cache.Ranks, CapacityTokens: w.cache.Tokens, Drifts: w.drifts}
	switch f := w.failure; {
	case f != nil:
		r.Step, r.Reason, r.Advice, r.Undecided = f.step, f.reason, f.advice, f.inconclusive || f.step == stepPending
	case w.encoder != nil:
		r.Routing, r.Tokens, r.Note, r.AttestedAt = "exact", w.encoder.String(), w.note, new(w.attestedAt.UTC())
	}
	feed := w.feed
	w.mu.Unlock()
	if feed != nil {
		r.AddFeed(feed)
	}
	return r
}

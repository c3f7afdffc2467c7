package attest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/engine/feed"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/prompt"
)

// status is how exact routing stands on a replica. It is guarded by watch.mu.
type status struct {
	failure     *failure // one that concerns every API; nil while the replica is attested
	apis        [len(inference.APIs)]apiStatus
	reportsHits bool
	attestedAt  time.Time
	// interruptions counts the times that KV events were lost. An attestation during which it rose proves nothing.
	interruptions int

	encodeError    string
	encodeLoggedAt time.Time

	predictions Predictions
	drifts      int64
	afterDrift  pause.Backoff
	driftWait   time.Duration
}

type apiStatus struct {
	apiResult
	drift driftDetector
	// suspect passed the trials, but its counts of real requests then differed from the engine's.
	suspect      prompt.Encoder
	suspectSince time.Time
}

// passEarly has chats and completions routed exactly on a replica that was not, while the other APIs are attested.
func (w *watch) passEarly(a *attestation, interruptions int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil || a.results[0].failure != nil || interruptions != w.interruptions {
		return
	}
	for i, api := range inference.APIs {
		if isConverted(api) {
			a.results[i] = apiResult{failure: pending()}
		}
	}
	w.pass(a)
}

// pass takes the results of an attestation that some API has passed. The caller holds w.mu, as for fail and publish.
func (w *watch) pass(a *attestation) {
	changed := w.failure != nil
	for i, result := range a.results {
		s := &w.apis[i]
		if result.failure != nil && result.failure.inconclusive && s.failure == nil {
			continue // It was attested, and stays so.
		}
		if w.failure != nil || s.source() != result.source() || s.failure != nil && s.failure.step == stepPending {
			changed = true
			s.drift = driftDetector{}
		}
		if f := result.failure; f != nil && !f.quiet && f.step != stepPending && (w.failure != nil || s.failure == nil || s.failure.step != f.step) {
			w.logFallback(f, "api", inference.APIs[i].String())
		}
		s.apiResult = result
	}
	w.failure = nil
	w.reportsHits = a.reportsHits
	w.attestedAt = time.Now()
	w.encodeError = ""
	switch f := w.firstFailure(); {
	case f != nil && f.step == stepPending:
	case changed:
		w.attestor.log.Info("replica attested", "replica", w.replica.Name, "tokens", w.tokenSource(), "note", w.note())
	default: // It has served a whole interval without drifting.
		w.afterDrift.Reset()
		w.driftWait = 0
	}
	w.publish()
}

// source says where an API's tokens come from. It is empty if the API is routed by prefix.
func (r *apiResult) source() string {
	if r.failure != nil || r.encoding.Encoder == nil {
		return ""
	}
	return r.encoding.Encoder.String()
}

// fail has every API routed by prefix.
func (w *watch) fail(f *failure) {
	if w.failure == nil || w.failure.step != f.step {
		w.logFallback(f)
	}
	w.failure = f
	w.publish()
}

func (w *watch) logFallback(f *failure, attrs ...any) {
	level := slog.LevelWarn
	// Some engines have no events to follow, and that is nobody's fault.
	if engine.EventsAdvice(w.kind) == "" || w.replica.Events == config.EventsOff {
		level = slog.LevelInfo
	}
	attrs = append([]any{"replica", w.replica.Name, "step", f.step, "reason", f.reason, "advice", f.advice}, attrs...)
	w.attestor.log.Log(context.Background(), level, "replica routed by prefix", attrs...)
}

// publish tells the router how each API is to be routed.
func (w *watch) publish() {
	if w.cache == nil {
		return
	}
	if w.failure != nil {
		w.cache.SetExact(routing.ExactConfig{Fallback: w.failure.step})
		return
	}
	encodings := map[inference.API]routing.Encoding{}
	for i, s := range w.apis {
		encodings[inference.APIs[i]] = s.encoding
		if s.failure != nil {
			encodings[inference.APIs[i]] = routing.Encoding{Fallback: s.failure.step}
		}
	}
	w.cache.SetExact(routing.ExactConfig{APIs: encodings, ReportsHits: w.reportsHits, Observer: w})
}

// firstFailure returns what keeps any API that the engine serves from being routed exactly, or nil. A conversion that
// has not passed its trials is only noted: the engine may have one that we do not know, which nobody can fix.
func (s *status) firstFailure() *failure {
	f := s.failure
	for i, api := range s.apis {
		if api.failure != nil && !api.failure.quiet && !s.conversionFailed(i) {
			f = cmp.Or(f, api.failure)
		}
	}
	return f
}

func (s *status) conversionFailed(i int) bool {
	f := s.apis[i].failure
	return isConverted(inference.APIs[i]) && f != nil && (f.step == stepTokens || f.inconclusive) && !f.quiet
}

// uncheckedConversion returns a failure if a conversion's trials got no answer, so that they are soon sent again.
// It is not inconclusive, since a gateway may never pass that route, and the gaps must then grow long.
func (s *status) uncheckedConversion() *failure {
	for i, api := range s.apis {
		if s.conversionFailed(i) && api.failure.inconclusive && api.failure.step == stepTokens {
			return &failure{step: stepTokens}
		}
	}
	return nil
}

func (s *status) tokenSource() string { return cmp.Or(s.apis[0].source(), s.apis[1].source()) }

// note names a fault that does not stop exact routing.
func (s *status) note() string {
	if s.encodeError != "" {
		return s.encodeError
	}
	var remote, byPrefix []string
	var local, conversion *failure
	for i, api := range s.apis {
		if api.localFailure != nil {
			remote, local = append(remote, inference.APIs[i].String()), cmp.Or(local, api.localFailure)
		}
		if s.conversionFailed(i) {
			byPrefix, conversion = append(byPrefix, inference.APIs[i].String()), cmp.Or(conversion, api.failure)
		}
	}
	var notes []string
	if local != nil {
		notes = append(notes, fmt.Sprintf("tokens come from the engine for %s, because %s", strings.Join(remote, " and "), local.explain()))
	}
	if conversion != nil {
		notes = append(notes, fmt.Sprintf("%s go by prefix, because %s", strings.Join(byPrefix, " and "), conversion.explain()))
	}
	if notes != nil {
		return strings.Join(notes, "; ")
	}
	if !s.reportsHits {
		return uncheckedNote
	}
	return ""
}

// suspectEncoder returns the local encoder that has drifted on an API. After one interval it gets another chance.
func (w *watch) suspectEncoder(i int) prompt.Encoder {
	interval := w.attestor.current().Interval
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.apis[i].suspectSince) > interval {
		w.apis[i].suspect = nil
	}
	return w.apis[i].suspect
}

// eventsLost is told that a rank's KV events were lost, and its index emptied.
func (w *watch) eventsLost(_ int, reason string) {
	if reason == feed.ResetGap {
		return // It is the same engine, and the index recovers by itself.
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.interruptions++
	f := fail(stepEvents, "", "a batch of its KV events could not be decoded")
	if reason != feed.ResetUndecodable {
		f = fail(stepEvents, "", "its KV events broke off (%s), so it may have restarted", strings.TrimSuffix(reason+": "+w.feed.Status().Problem, ": "))
		w.cache.ForgetSketches()
		w.attestAgain()
	}
	if w.failure == nil {
		w.fail(f)
		w.attestAgain()
	}
}

// EncodeFailed implements routing.DriftObserver. One request may be to blame, so exact routing goes on.
func (w *watch) EncodeFailed(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.encodeError = fmt.Sprintf("a request could not be tokenized: %.300s", err)
	if time.Since(w.encodeLoggedAt) > time.Minute {
		w.encodeLoggedAt = time.Now()
		w.attestor.log.Warn("request routed by prefix", "replica", w.replica.Name, "reason", w.encodeError)
	}
}

// Compare implements routing.DriftObserver. An API that has drifted is routed by prefix until it is attested again.
func (w *watch) Compare(c routing.Comparison) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &w.apis[slices.Index(inference.APIs[:], c.API)]
	if s.hidesHits && c.Usage.Cached == 0 {
		c.Usage.HasCached = false
	}
	w.predictions.add(c)
	if w.failure != nil || s.failure != nil {
		return
	}
	reason, ofTokens := s.drift.add(c, time.Now())
	if reason == "" {
		return
	}
	if ofTokens {
		s.suspect, s.suspectSince = s.encoding.Encoder, time.Now()
	}
	w.drifts++
	w.driftWait = w.afterDrift.Next()
	s.failure = fail(stepDrift, "", "%s", reason)
	w.logFallback(s.failure, "api", c.API.String())
	w.publish()
	w.attestAgain()
}

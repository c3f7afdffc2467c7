package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// cutCauses are the ways in which an engine breaks a reply off. They are also counted without
// the replica's name, since a replica that dies is often removed, with its series, before the next scrape.
var cutCauses = []string{"stream_cut", "engine_timeout", "engine_stream_error", "prefill_failed"}

type seriesKey struct{ model, replica string }

// Series records the requests of one model on one replica, with its labels already looked up.
type Series struct {
	m    *Metrics
	slot *modelSlot
	seriesKey
	firstToken, tokenGap, duration prometheus.Observer
	prompt, completion, cached     prometheus.Counter
}

// Series returns the series of a model that an engine reports, never a name that only a client gave.
// The replica is empty for a request that reached none; then only Ended and Queued may be called.
func (m *Metrics) Series(model, replica string) *Series {
	m.mu.RLock()
	s := m.series[seriesKey{m.modelLabel(model), replica}]
	m.mu.RUnlock()
	if s != nil {
		return s
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	model = m.modelLabel(model)
	s = &Series{m: m, slot: m.takeSlot(model), seriesKey: seriesKey{model, replica}}
	if replica != "" {
		s.firstToken = m.firstToken.WithLabelValues(model, replica)
		s.tokenGap = m.tokenGap.WithLabelValues(model, replica)
		s.duration = m.duration.WithLabelValues(model, replica)
		s.prompt = m.tokens.WithLabelValues(model, replica, "prompt")
		s.completion = m.tokens.WithLabelValues(model, replica, "completion")
		s.cached = m.tokens.WithLabelValues(model, replica, "cached")
	}
	m.series[s.seriesKey] = s
	return s
}

// modelLabel keeps a request that outlasts its model's slot from bringing the deleted series back.
func (s *Series) modelLabel() string {
	if s.slot != nil && s.slot.lost.Load() {
		return otherModels
	}
	return s.model
}

// Queued records a wait for a free replica.
func (s *Series) Queued(wait time.Duration) {
	s.m.queue.WithLabelValues(s.modelLabel()).Observe(wait.Seconds())
}

// FirstToken records the time to a stream's first generated text.
func (s *Series) FirstToken(wait time.Duration) { s.firstToken.Observe(wait.Seconds()) }

// TokenGap records the time between two events with generated text.
func (s *Series) TokenGap(gap time.Duration) { s.tokenGap.Observe(gap.Seconds()) }

// Tokens records an engine's counts.
func (s *Series) Tokens(prompt, completion, cached int) {
	s.prompt.Add(float64(prompt))
	s.completion.Add(float64(completion))
	s.cached.Add(float64(cached))
}

// Ended records a request. The cause is empty if it succeeded.
func (s *Series) Ended(route string, status int, cause string, took time.Duration) {
	s.m.requests.WithLabelValues(s.modelLabel(), s.replica, route, statusLabel(status)).Inc()
	switch {
	case cause != "":
		s.m.errors.WithLabelValues(s.modelLabel(), s.replica, cause).Inc()
		if status == http.StatusOK && slices.Contains(cutCauses, cause) {
			s.m.cuts.WithLabelValues(cause).Inc()
		}
	case s.duration != nil:
		s.duration.Observe(took.Seconds())
	}
}

// Predicted records a request that was placed by its prefix, and beside the prediction the engine's count, if it gave one.
func (s *Series) Predicted(match, fallback string, predicted, reported int, wasReported bool) {
	s.m.routed.WithLabelValues(s.replica, match, fallback).Inc()
	if wasReported {
		s.m.predictions.WithLabelValues(s.replica, match, "predicted").Add(float64(predicted))
		s.m.predictions.WithLabelValues(s.replica, match, "reported").Add(float64(reported))
	}
}

// Prefilled records a prefill leg that succeeded.
func (s *Series) Prefilled(took time.Duration) {
	s.m.prefill.WithLabelValues(s.modelLabel(), s.replica).Observe(took.Seconds())
}

// HandedOff records the time from a prefill leg's end to this decoder's first text.
func (s *Series) HandedOff(took time.Duration) {
	s.m.handoff.WithLabelValues(s.modelLabel(), s.replica).Observe(took.Seconds())
}

// PrefilledLocally records a request whose decoder did the prefill itself.
func (s *Series) PrefilledLocally(reason string) {
	s.m.localPrefills.WithLabelValues(s.modelLabel(), s.replica, reason).Inc()
}

func statusLabel(status int) string {
	if status == http.StatusOK {
		return "200" // Itoa would allocate.
	}
	return strconv.Itoa(status)
}

package metrics

import (
	"net"
	"time"

	"github.com/warmgate/warmgate/routing"
)

// Trace is the proxy.Trace that counts each request and, if AccessLog is not nil, logs it.
type Trace struct {
	Metrics   *Metrics
	AccessLog *AccessLog
}

// HandshakeFailed implements proxy.Trace.
func (t Trace) HandshakeFailed() { t.Metrics.failedHandshakes.Inc() }

// FieldsDropped implements proxy.Trace.
func (t Trace) FieldsDropped(n int) { t.Metrics.droppedFields.Add(float64(n)) }

// Retried implements proxy.Trace.
func (t Trace) Retried(replica, cause string) {
	t.Metrics.retries.WithLabelValues(replica, cause).Inc()
}

// Prefilled implements proxy.Trace.
func (t Trace) Prefilled(model, replica string, took time.Duration, prediction routing.Prediction) {
	s := t.Metrics.seriesOf(model, replica)
	t.Metrics.prefill.WithLabelValues(s.modelLabel(), replica).Observe(took.Seconds())
	s.predicted(prediction)
}

// FirstToken implements proxy.Trace.
func (t Trace) FirstToken(model, replica string, wait time.Duration) (tokenGap func(time.Duration)) {
	s := t.Metrics.seriesOf(model, replica)
	s.firstToken.Observe(wait.Seconds())
	return s.tokenGap
}

// Ended implements proxy.Trace.
func (t Trace) Ended(request *routing.Request, client net.Addr) {
	s := t.Metrics.seriesOf(request.Record.Model, request.Record.Replica)
	s.ended(request.Route, &request.Record)
	t.Metrics.resuming.ended(&request.Record)
	byTenant := t.Metrics.tenants.active()
	if byTenant {
		t.Metrics.tenants.ended(request, s)
	}
	if t.AccessLog != nil {
		t.AccessLog.write(request, client, byTenant)
	}
}

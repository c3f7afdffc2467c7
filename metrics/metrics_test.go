package metrics

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing"
)

func scrape(t *testing.T, m *Metrics) string {
	t.Helper()
	reply := httptest.NewRecorder()
	m.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if reply.Code != http.StatusOK {
		t.Fatalf("%d: %s", reply.Code, reply.Body)
	}
	return reply.Body.String()
}

func newMetrics(state State) *Metrics { return New("v1", func() State { return state }) }

func recordAll(m *Metrics, replica string) {
	trace := Trace{Metrics: m}
	record := routing.Record{
		Model: "m", Replica: replica, QueueWait: time.Second, TTFT: 2 * time.Second, Duration: 4 * time.Second, Status: http.StatusOK,
		Usage: inference.Usage{Prompt: 5, Completion: 6, Cached: 7, Reported: true},
	}
	trace.FirstToken("m", replica, record.TTFT)(3 * time.Second)
	trace.Ended(&routing.Request{Route: "/r", Record: record}, nil)
	m.seriesOf("m", replica).ended("/r", &routing.Record{Status: http.StatusBadGateway, Cause: "cut", Duration: time.Hour})
	trace.Retried(replica, "refused")
	m.Ejected(replica)
}

func TestEverythingIsExposedAndPassesPromlint(t *testing.T) {
	m := newMetrics(State{
		Replicas: map[string]ReplicaState{"a": {State: "ready", Engine: "vllm", InFlight: 2, Simulated: true}},
		Queued:   map[string]int{"m": 3}, BufferedBytes: 4, Connections: 5,
	})
	recordAll(m, "a")
	m.seriesOf("", "").ended("/r", &routing.Record{Status: http.StatusNotFound, Cause: "unknown"})
	m.Reloaded(io.EOF)
	Trace{Metrics: m}.FieldsDropped(2)
	m.DroppedLogLines(3)
	text := scrape(t, m)
	for line := range strings.Lines(`build_info{version="v1"} 1
requests_total{code="502",model="m",replica="a",route="/r"} 1
errors_total{cause="unknown",model="",replica=""} 1
retries_total{cause="refused",replica="a"} 1
ejections_total{replica="a"} 1
tokens_total{kind="prompt",model="m",replica="a"} 5
tokens_total{kind="completion",model="m",replica="a"} 6
tokens_total{kind="cached",model="m",replica="a"} 7
queue_wait_seconds_sum{model="m"} 1
time_to_first_token_seconds_sum{model="m",replica="a"} 2
time_between_tokens_seconds_sum{model="m",replica="a"} 3
request_duration_seconds_sum{model="m",replica="a"} 4
config_reloads_total{result="refused"} 1
dropped_fields_total 2
log_dropped_total 3
replica_state{replica="a",state="ready"} 1
replica_state{replica="a",state="ejected"} 0
replica_info{engine="vllm",replica="a",simulated="true"} 1
in_flight_requests{replica="a"} 2
queued_requests{model="m"} 3
buffered_bytes 4
client_connections 5
`) {
		if !strings.Contains(text, "\nwarmgate_"+line) {
			t.Errorf("missing: %s", line)
		}
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
}

func TestForgetRemovesOneReplicaUntilItReturns(t *testing.T) {
	m := newMetrics(State{})
	recordAll(m, "a")
	recordAll(m, "b")
	count := func(replica string) int { return strings.Count(scrape(t, m), `replica="`+replica+`"`) }
	all := count("b")
	m.Forget("a")
	if all == 0 || count("a") != 0 || count("b") != all {
		t.Fatalf("a has %d lines and b %d, of %d", count("a"), count("b"), all)
	}
	recordAll(m, "a")
	if count("a") != all {
		t.Fatalf("a returns with %d lines of %d", count("a"), all)
	}
}

func expectLines(t *testing.T, m *Metrics, name, want string) {
	t.Helper()
	var got strings.Builder
	for line := range strings.Lines(scrape(t, m)) {
		if rest, found := strings.CutPrefix(line, name); found {
			got.WriteString(rest)
		}
	}
	if got.String() != want {
		t.Errorf("%s: got:\n%swant:\n%s", name, &got, want)
	}
}

func TestCutsCountFromZeroAndOutlastTheirReplica(t *testing.T) {
	m := newMetrics(State{})
	s := m.seriesOf("m", "a")
	s.ended("/r", &routing.Record{Status: http.StatusOK, Cause: "stream_cut"})
	s.ended("/r", &routing.Record{Status: http.StatusOK, Cause: "client_gone"})
	s.ended("/r", &routing.Record{Status: http.StatusGatewayTimeout, Cause: "engine_timeout"})
	m.Forget("a")
	expectLines(t, m, "warmgate_cut_replies_total", `{cause="engine_aborted"} 0
{cause="engine_stream_error"} 0
{cause="engine_timeout"} 0
{cause="prefill_failed"} 0
{cause="stream_cut"} 1
`)
}

func TestLoadIsWeightedAndOnlyOfReadyReplicas(t *testing.T) {
	m := newMetrics(State{Replicas: map[string]ReplicaState{
		"a": {State: "ready", InFlight: 6, Weight: 4, Model: "m", Pool: 1},
		"b": {State: "ready", InFlight: 2, Weight: 1, Model: "m", Pool: 1, Role: "prefill"},
		"c": {State: "draining", InFlight: 9, Weight: 1, Model: "n"},
		"d": {State: "starting", Weight: 1},
	}})
	expectLines(t, m, "warmgate_replica_load", `{model="m",replica="a",role="converged"} 1.5
{model="m",replica="b",role="prefill"} 2
`)
	expectLines(t, m, "warmgate_ready_replicas", `{model="m"} 1
{model="n"} 0
`)
}

func TestTheModelLabelIsBounded(t *testing.T) {
	const models = 2 * maxModels
	queued := map[string]int{}
	for i := range models {
		queued[strconv.Itoa(i)] = 1
	}
	m := newMetrics(State{Queued: queued})
	bounded := func(name string) {
		text := scrape(t, m)
		if n := strings.Count(text, "\n"+name+"{"); n != maxModels+1 || !strings.Contains(text, name+`{model="(other)"} 256`) {
			t.Errorf("%s has %d series, or has lost counts", name, n)
		}
	}
	bounded("warmgate_queued_requests")
	var requests sync.WaitGroup
	for model := range queued {
		requests.Go(func() { m.seriesOf(model, "").ended("/r", &routing.Record{QueueWait: 1}) })
	}
	requests.Wait()
	bounded("warmgate_queued_requests")
	bounded("warmgate_queue_wait_seconds_count")
}

func TestANewModelTakesTheLabelOfTheLongestUnlisted(t *testing.T) {
	m := newMetrics(State{Queued: map[string]int{"new": 1}})
	unlist := func(models ...string) {
		m.KeepModels(func(model string) bool { return !slices.Contains(models, model) })
	}
	serve := func(model string) *series {
		s := m.seriesOf(model, "a")
		s.ended("/r", &routing.Record{Status: http.StatusOK, QueueWait: 1})
		return s
	}
	expectLabel := func(model string, want bool) {
		t.Helper()
		if got := strings.Contains(scrape(t, m), `model="`+model+`"`); got != want {
			t.Errorf("%s has series: %t, want %t", model, got, want)
		}
	}
	m.seriesOf("", "")
	stream := serve("first")
	serve("second")
	serve("back")
	for i := range maxModels - 3 {
		m.seriesOf(strconv.Itoa(i), "")
	}
	expectLines(t, m, "warmgate_queued_requests", `{model="(other)"} 1`+"\n")

	unlist("back")
	unlist("back", "first")
	unlist("first", "second")
	expectLines(t, m, "warmgate_queued_requests", `{model="new"} 1`+"\n")
	expectLabel("first", true)
	serve("new")
	stream.ended("/r", &routing.Record{Status: http.StatusOK})
	expectLabel("first", false)
	expectLabel("second", true)

	serve("newer")
	serve("newest")
	expectLines(t, m, `warmgate_requests_total{code="200",`, `model="(other)",replica="a",route="/r"} 2
model="back",replica="a",route="/r"} 1
model="new",replica="a",route="/r"} 1
model="newer",replica="a",route="/r"} 1
`)
}

func TestARequestThatOutlastsItsModelLeavesTheLabelFree(t *testing.T) {
	m := newMetrics(State{})
	m.KeepModels(func(model string) bool { return model != "gone" })
	for i := range maxModels - 1 {
		m.seriesOf(strconv.Itoa(i), "")
	}
	m.seriesOf("gone", "a").ended("/r", &routing.Record{Status: http.StatusOK})
	m.seriesOf("new", "a").ended("/r", &routing.Record{Status: http.StatusOK})
	expectLines(t, m, `warmgate_requests_total{code="200",`, `model="new",replica="a",route="/r"} 1`+"\n")
}

func TestRecordingASuccessDoesNotAllocate(t *testing.T) {
	m := newMetrics(State{})
	if n := testing.AllocsPerRun(100, func() {
		s := m.seriesOf("m", "a")
		s.tokenGap(time.Second)
		s.ended("/r", &routing.Record{Status: http.StatusOK, Usage: inference.Usage{Prompt: 1, Reported: true}})
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

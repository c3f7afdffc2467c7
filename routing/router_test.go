package routing

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/pd"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

var succeeded = Outcome{Status: http.StatusOK}

// byteEncoder makes a token of each byte of a body.
type byteEncoder struct{}

func (*byteEncoder) String() string { return "local" }

func (*byteEncoder) Encode(_ context.Context, _ inference.API, body []byte, into []uint32) (prompt.Tokens, error) {
	into = into[:0]
	for _, b := range body {
		into = append(into, uint32(b))
	}
	return prompt.Tokens{IDs: into, Whole: true}, nil
}

// testRouter has replicas of the given roles, named a, b and so on, whose caches hold 10 blocks of one token.
type testRouter struct {
	*Router
	t        *testing.T
	replicas []*Replica
}

func newTestRouter(t *testing.T, options Options, roles ...Role) *testRouter {
	options.Settings.QueueSize, options.Settings.QueueTimeout = 10, time.Minute
	r := &testRouter{Router: New(options), t: t}
	var endpoints []Endpoint
	for i, role := range roles {
		name := string(rune('a' + i))
		replica := r.NewReplica(name, name)
		replica.Role = role
		replica.OpenCache(1, 10).SetExact(ExactConfig{APIs: map[inference.API]Encoding{inference.Completions: {Encoder: new(byteEncoder)}}})
		r.replicas = append(r.replicas, replica)
		r.store(i, "")
		engine := &EngineInfo{Kind: inference.VLLM, Protocol: pd.For("vllm")}
		endpoints = append(endpoints, Endpoint{Replica: replica, Models: []Model{{ID: "m"}}, Engine: engine})
	}
	r.SetEndpoints(endpoints)
	return r
}

func keysOfText(text string) (tokens []uint32, keys []kvcache.Key) {
	encoded, _ := new(byteEncoder).Encode(context.Background(), inference.Completions, []byte(text), nil)
	return encoded.IDs, kvcache.Keys(nil, kvcache.Root("", ""), encoded.IDs, 1)
}

// store applies the events of an engine that has cached a text. An empty one only shows the block size.
func (r *testRouter) store(replica int, text string) {
	tokens, keys := keysOfText(text)
	events := []kvcache.Event{{Type: kvcache.Stored, BlockSize: 1, Hashes: keys, Tokens: tokens}}
	if text == "" {
		events = []kvcache.Event{{Type: kvcache.Stored, BlockSize: 1, Hashes: []uint64{1}}, {Type: kvcache.Cleared}}
	}
	r.replicas[replica].ranks()[0].index.Apply(events)
}

func (r *testRouter) pick(text string) *Lease {
	r.t.Helper()
	lease, err := r.Pick(r.t.Context(), &Request{ID: text, API: inference.Completions, Body: []byte(text)})
	if err != nil {
		r.t.Error(err)
	}
	return lease
}

// serve runs a whole request on the first replica.
func (r *testRouter) serve(text string) {
	lease := r.pick(text)
	r.store(0, text)
	lease.Done(succeeded)
}

func (r *testRouter) requireIdle() {
	r.t.Helper()
	for _, replica := range r.replicas {
		rank := replica.ranks()[0]
		if work := replica.Work(); work != (Work{}) || rank.requests != 0 || rank.active != 0 || rank.unkeyed != 0 || len(rank.starting) != 0 {
			r.t.Errorf("%s still has %+v, and %d requests of %d tokens", replica.Name, work, rank.requests, rank.active)
		}
	}
}

func predicted(l *Lease) int { return l.request.Record.Prediction.Cached }

func TestMatchIsTakenWhenAQueuedRequestIsPlaced(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		want          int
	}{"evicted meanwhile": {"abcd", "", 0}, "stored meanwhile": {"", "abcd", 4}} {
		synctest.Test(t, func(t *testing.T) {
			r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache, MaxInFlight: 1}}, Converged)
			r.store(0, c.before)
			ahead := r.pick("x")
			queued := make(chan *Lease)
			go func() { queued <- r.pick("abcde") }()
			synctest.Wait()
			r.store(0, c.after)
			ahead.Done(succeeded)
			lease := <-queued
			if got := predicted(lease); got != c.want {
				t.Errorf("%s: predicted %d, want %d", name, got, c.want)
			}
			lease.Done(succeeded)
			r.requireIdle()
		})
	}
}

func TestMatchAllowsForWhatTheRequestsAheadWillEvict(t *testing.T) {
	for _, c := range []struct {
		ahead, prompt string
		want          int
	}{
		{"12", "abcdX", 4},       // Two blocks are free.
		{"1234", "abcdX", 2},     // The oldest prompt loses its end.
		{"1234", "wxyzX", 4},     // The newer one loses nothing.
		{"1234567", "abcdX", 0},  // The oldest goes whole.
		{"1234567", "wxyzX", 3},  // The newer one is next.
		{"abcd1234", "abcdX", 4}, // The request ahead keeps the blocks that it uses.
		{"abcd1234", "wxyzX", 2},
	} {
		r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}}, Converged)
		r.serve("abcd")
		r.serve("wxyz")
		r.pick(c.ahead)
		if got := predicted(r.pick(c.prompt)); got != c.want {
			t.Errorf("%s behind %s: predicted %d, want %d", c.prompt, c.ahead, got, c.want)
		}
	}
}

// panicky is a policy that panics the next time that it is asked, once it is armed.
type panicky struct{ armed *atomic.Bool }

func (p panicky) Pick([]Candidate) int {
	if p.armed.Swap(false) {
		panic("planted")
	}
	return 0
}

func panicOf(run func()) (cause string) {
	defer func() { cause = fmt.Sprint(recover()) }()
	run()
	return ""
}

func TestPanicUnderTheLockCostsOnlyItsOwnRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var armed atomic.Bool
		r := newTestRouter(t, Options{
			Settings: Settings{Routing: ByExactCache, MaxInFlight: 1}, NewPolicy: func() Policy { return panicky{&armed} },
		}, Converged)
		armed.Store(true)
		if cause := panicOf(func() { r.pick("a") }); cause != "planted" {
			t.Errorf("a new request got %q", cause)
		}

		ahead := r.pick("b")
		doomed, next := make(chan string), make(chan *Lease)
		go func() { doomed <- panicOf(func() { r.pick("c") }) }()
		synctest.Wait()
		go func() { next <- r.pick("d") }()
		synctest.Wait()
		armed.Store(true)
		ahead.Done(succeeded)
		if cause := <-doomed; !strings.HasPrefix(cause, "planted") {
			t.Errorf("a queued request got %q", cause)
		}
		(<-next).Done(succeeded)
		r.requireIdle()
	})
}

func TestRequestThatEndsAtAnyStepOfAHandoffHoldsNothing(t *testing.T) {
	steps := []func(*Lease){
		func(l *Lease) { l.Prefill().Sent(time.Now()) },
		func(l *Lease) { l.PrefillDone(succeeded) },
		func(l *Lease) { l.Target().Sent(time.Now()) },
		(*Lease).Answering,
		func(l *Lease) { l.FirstToken(time.Now()) },
	}
	for taken := range len(steps) + 1 {
		r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}}, Prefill, Decode)
		lease := r.pick("{}")
		for _, step := range steps[:taken] {
			step(lease)
		}
		want := Work{InFlight: 1}
		switch taken {
		case 2, 3:
			want = Work{Handoffs: 1}
		case 4, 5:
			want = Work{}
		}
		if got := r.replicas[0].Work(); got != want {
			t.Errorf("after %d steps the prefill has %+v, want %+v", taken, got, want)
		}
		lease.Done(Outcome{Status: 499, Cause: "client_gone"})
		r.requireIdle()
	}
}

func TestCancelledRequestLeavesTheQueue(t *testing.T) {
	r := newTestRouter(t, Options{Settings: Settings{MaxInFlight: 1}}, Converged)
	ahead := r.pick("a")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.Pick(ctx, &Request{}); !errors.Is(err, context.Canceled) || r.Queued()["m"] != 0 {
		t.Errorf("got %v, with %v queued", err, r.Queued())
	}
	ahead.Done(succeeded)
	r.requireIdle()
}

func TestFloodOfRefusalsLeavesRealRequestsExplained(t *testing.T) {
	r := newTestRouter(t, Options{MaxDecisions: 4}, Converged)
	r.pick("real").Done(succeeded)
	for i := range 100 {
		r.Refused(&Request{ID: fmt.Sprint("wrong key ", i), ClientID: "real", Arrived: time.Now()}, Outcome{Status: http.StatusUnauthorized})
		unknown := &Request{Model: "no such model"}
		if _, err := r.Pick(t.Context(), unknown); err == nil {
			t.Fatal("an unknown model was served")
		}
		r.Refused(unknown, Outcome{Status: http.StatusNotFound})
	}
	for id, want := range map[string]int{"real": http.StatusOK, "wrong key 99": http.StatusUnauthorized} {
		if e, found := r.Explain(id); !found || e.Status != want {
			t.Errorf("%s: found is %t, and the status %d", id, found, e.Status)
		}
	}
}

func TestLeastRecentlyUsedSessionIsForgottenFirst(t *testing.T) {
	now := epoch
	r := newTestRouter(t, Options{Now: func() time.Time { return now }}, Converged, Converged)
	r.sessions.limit = 3
	var policies []string
	for _, session := range []string{"busy", "idle", "busy", "new", "busy", "newer", "busy", "idle"} {
		now = now.Add(time.Second)
		request := &Request{Session: session}
		lease, err := r.Pick(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		lease.Done(succeeded)
		policies = append(policies, request.Record.Policy)
	}
	want := []string{ByLeastLoad, ByLeastLoad, bySession, ByLeastLoad, bySession, ByLeastLoad, bySession, ByLeastLoad}
	if !slices.Equal(policies, want) {
		t.Errorf("got %v, want %v", policies, want)
	}
}

func TestReplicaThatIsListedAgainGetsAnIDOfItsOwn(t *testing.T) {
	r := newTestRouter(t, Options{}, Converged, Converged)
	a, b, c := Endpoint{Replica: r.replicas[0]}, Endpoint{Replica: r.replicas[1]}, Endpoint{Replica: r.NewReplica("c", "c")}
	r.SetEndpoints([]Endpoint{b, c})
	r.SetEndpoints([]Endpoint{a, b, c})
	var ids []int
	for _, e := range r.view.Load().endpoints {
		ids = append(ids, e.id)
	}
	if want := []int{2, 1, 0}; !slices.Equal(ids, want) {
		t.Errorf("got %v, want %v", ids, want)
	}
}

func TestMatchAllowsForAWaitingPrefixThatMustBeStoredAgain(t *testing.T) {
	r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}}, Converged)
	r.serve("abcd")
	r.serve("wxyz")
	r.pick("abcd1")
	r.pick("56789")
	// The engine takes the later request first, and evicts three blocks of the earlier one's prefix for it.
	_, keys := keysOfText("abcd")
	r.replicas[0].ranks()[0].index.Apply([]kvcache.Event{{Type: kvcache.Removed, Hashes: keys[1:]}})
	r.store(0, "56789")
	if got := predicted(r.pick("wxyzX")); got != 0 {
		t.Errorf("predicted %d, though the two ahead need the whole cache", got)
	}
}

func TestBlocksFromBeforeTheRouterStartedAreEvictedFirst(t *testing.T) {
	r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}}, Converged)
	r.store(0, "oldest")
	r.serve("abcd")
	r.pick("123456")
	if got := predicted(r.pick("abcdX")); got != 4 {
		t.Errorf("predicted %d, want 4", got)
	}
}

func TestPrefixThatWaitingRequestsShareIsStoredOnce(t *testing.T) {
	r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}}, Converged)
	r.serve("abcd")
	r.serve("wxyz")
	for _, text := range []string{"12A", "12B", "12C"} {
		r.pick(text)
	}
	if got := predicted(r.pick("abcdX")); got != 1 {
		t.Errorf("predicted %d, want 1: five new blocks take the two free ones and three of these", got)
	}
}

func TestRequestsThatGoByPrefixEvictToo(t *testing.T) {
	r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}, Now: func() time.Time { return epoch }}, Converged)
	r.serve("abcd")
	body := `{"messages":[{"role":"user","content":"` + strings.Repeat("word ", 50) + `"}]}`
	ahead, err := r.Pick(t.Context(), &Request{API: inference.Messages, Body: []byte(body)})
	if err != nil {
		t.Fatal(err)
	}
	behind := r.pick("abcdX")
	if got := predicted(behind); got != 0 {
		t.Errorf("predicted %d behind a long Messages request", got)
	}
	behind.Done(succeeded)
	ahead.Done(succeeded)
	r.requireIdle()
}

func TestModelWithoutAnEntryIsListedByItsID(t *testing.T) {
	models, err := newTestRouter(t, Options{}, Converged).Models()
	if err != nil || len(models) != 1 || string(models[0].Entry) != `{"id":"m","object":"model"}` {
		t.Errorf("got %+v, %v", models, err)
	}
}

func TestAnOldResponseIsUnavailableAndNotUnknownWhileItsReplicaMayYetBeFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTestRouter(t, Options{}, Converged)
		r.Apply(Delta{Responses: []StoredResponse{{ID: "old", URL: "elsewhere", Key: "k", Made: 1}}})
		for _, want := range []int{http.StatusServiceUnavailable, http.StatusNotFound} {
			_, err := r.Pick(t.Context(), &Request{Response: "old", Key: "k"})
			if refusal, _ := errors.AsType[*inference.Error](err); refusal == nil || refusal.Status != want {
				t.Errorf("got %v, want status %d", err, want)
			}
			time.Sleep(lookupGrace)
		}
	})
}

func TestLlamaCppNeedsRoomOnlyForThePromptWhenNoLongerReplicaIsReady(t *testing.T) {
	for kind, served := range map[inference.Engine]bool{inference.LlamaCpp: true, inference.VLLM: false} {
		r := New(Options{})
		endpoint := func(name string, length int, health Health) Endpoint {
			return Endpoint{Replica: r.NewReplica(name, name), Models: []Model{{ID: "m"}}, MaxContext: length, Health: health, Engine: &EngineInfo{Kind: kind}}
		}
		r.SetEndpoints([]Endpoint{endpoint("short", 16_000, Healthy), endpoint("long", 32_000, Unhealthy)})
		_, err := r.Pick(t.Context(), &Request{API: inference.Completions, Body: []byte(`{"prompt":"Hi"}`), MaxTokens: 30_000})
		if (err == nil) != served {
			t.Errorf("%s: %v", kind, err)
		}
	}
}

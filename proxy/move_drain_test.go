package proxy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// paced is an engine whose events arrive one by one, and whose short answers still end soon.
var paced = sim.Config{DecodeStep: 5 * time.Millisecond}

func (f *moveFleet) emptied(name string) string {
	f.WaitIdle()
	replica := f.Replica(name)
	return fmt.Sprint(replica.Moved, " moved, ", replica.Finished, " finished")
}

func TestDrainMovesStreamsOfEveryAPI(t *testing.T) {
	eachEngine(t, []string{"vllm", "sglang"}, func(t *testing.T, kind string) {
		slow, quick := crawling, sim.Config{Engine: kind}
		slow.Engine = kind
		inRole := func(cfg sim.Config, role string) sim.Config {
			cfg.Role = role
			return cfg
		}
		for name, engines := range map[string][]sim.Config{
			"converged": {slow, quick, quick},
			"split":     {inRole(slow, "decode"), inRole(quick, "decode"), inRole(quick, "prefill")},
		} {
			t.Run(name, func(t *testing.T) {
				f := startMoveFleet(t, engines)
				var requests []*sentRequest
				for path := range unstreamedBodies {
					for i := range 6 {
						requests = append(requests, &sentRequest{path: path, body: streamOf(path, fmt.Sprint("Question ", i), longAnswer, "")})
					}
				}
				f.run(t.Context(), requests...)
				f.empty("a")
				for _, r := range requests {
					f.whole(r)
				}
				f.waitQuiet()
				kit.Equal(t, "a", f.emptied("a"), "24 moved, 0 finished")
				f.WaitMetric(24, "warmgate_moves_total", `cause="drain"`)
				kit.Equal(t, "errors", f.Metric("warmgate_errors_total")+f.Metric("warmgate_retries_total"), 0)
			})
		}
	})
}

func TestAnswersThatCannotMoveFinishInPlace(t *testing.T) {
	f := startMoveFleet(t, []sim.Config{paced, {}})
	requests := []*sentRequest{
		chatRequest(streamOf(kit.ChatPath, "Hello", 40, `"frequency_penalty":0.5,`)),
		chatRequest(streamOf(kit.ChatPath, "Hello", 40, `"temperature":1,"seed":7,`)),
		chatRequest(streamOf(kit.ChatPath, "Hello", 40, `"response_format":{"type":"json_object"},`)),
		chatRequest(kit.Chat),
	}
	choices := chatRequest(streamOf(kit.ChatPath, "Hello", 40, `"n":2,`))
	f.place(t.Context(), append(requests, choices)...)
	f.empty("a")
	f.engines[0].SetFaults(sim.Faults{})
	for _, r := range requests {
		kit.Equal(t, "a reason for an answer that never broke", f.ended(f.whole(r)).NotResumed, "")
	}
	kit.Equal(t, "endings of two choices", strings.Count((<-choices.reply).OK(t).Body, `"finish_reason":"length"`), 2)
	kit.Equal(t, "a", f.emptied("a"), "0 moved, 5 finished")
	kit.Equal(t, "requests to b", f.engines[1].Stats().Requests, 0)
}

func TestAnswersWithNowhereToGoFinishInPlace(t *testing.T) {
	for name, c := range map[string]struct {
		others []sim.Config
		faults sim.Faults
		tried  bool
	}{
		"no other replica": {},
		"other weights":    {others: []sim.Config{{Faults: sim.Faults{OtherWeights: true}}}},
		"another engine":   {others: []sim.Config{{Engine: "sglang"}}},
		"it is overloaded": {[]sim.Config{{}}, sim.Faults{Status: http.StatusServiceUnavailable}, true},
		"it refuses":       {[]sim.Config{{}}, sim.Faults{Status: http.StatusBadRequest}, true},
		"it breaks":        {[]sim.Config{{}}, sim.Faults{CutAfter: 1}, true},
		"it never answers": {[]sim.Config{{}}, sim.Faults{Stall: true}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startMoveFleet(t, append([]sim.Config{paced}, c.others...))
			r, other := chatRequest(streamOf(kit.ChatPath, "Hello", 100, "")), f.engines[len(f.engines)-1]
			f.place(t.Context(), r)
			if c.tried {
				other.SetFaults(c.faults)
			}
			f.empty("a")
			f.engines[0].SetFaults(sim.Faults{})
			kit.Equal(t, "moves", movesIn(f.ended(f.whole(r))), "")
			other.SetFaults(sim.Faults{}) // A stalled replica would hold the router's own canary.
			f.waitQuiet()
			kit.Equal(t, "a", f.emptied("a"), "0 moved, 1 finished")
			kit.Equal(t, "another was tried", requests(f.engines) > 1, c.tried)
		})
	}
}

func TestAnAnswerMovesOnceThereIsSomewhereToGo(t *testing.T) {
	f := startMoveFleet(t, []sim.Config{crawling})
	r := chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, ""))
	f.run(t.Context(), r)
	f.empty("a")
	f.Admin(http.MethodDelete, "/api/v1/replicas/a", "").OK(t) // A removal does not call the move off.
	f.Admin(http.MethodPost, "/api/v1/replicas", `{"backend":"`+kit.Sim(t, sim.Config{}).URL()+`,name=new"}`)
	kit.Equal(t, "moves", movesIn(f.ended(f.whole(r))), "a>new drain")
	f.WaitState("a", "")
}

func TestOnlyAMoveThatIsInForceMovesAnswers(t *testing.T) {
	for name, c := range map[string]struct{ calls, moves string }{
		"a plain drain":             {"POST /drain", ""},
		"a removal":                 {"DELETE ", ""},
		"undone":                    {"POST /move,DELETE /drain", ""},
		"undone, then drained":      {"POST /move,DELETE /drain,POST /drain", ""},
		"drained again, to wait on": {"POST /move,POST /drain", "a>b drain"},
	} {
		t.Run(name, func(t *testing.T) {
			f := startMoveFleet(t, []sim.Config{paced, {}})
			r := chatRequest(streamOf(kit.ChatPath, "Hello", 100, ""))
			f.place(t.Context(), r)
			for call := range strings.SplitSeq(c.calls, ",") {
				method, path, _ := strings.Cut(call, " ")
				f.Admin(method, "/api/v1/replicas/a"+path, "").OK(t)
			}
			f.engines[0].SetFaults(sim.Faults{})
			kit.Equal(t, "moves", movesIn(f.ended(f.whole(r))), c.moves)
		})
	}
}

func TestAnAnswerMovesAgainAndIsExplainedWhileItRuns(t *testing.T) {
	f := startMoveFleet(t, []sim.Config{crawling, crawling, {}})
	r := chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, ""), "X-Request-Id: mine")
	f.run(t.Context(), r)
	f.Admin(http.MethodPost, "/api/v1/replicas/c/drain", "").OK(t)
	f.empty("a")
	kit.Eventually(t, "the first move is explained", func() bool {
		e, _ := f.Explain("mine")
		return movesIn(e) == "a>b drain" && !e.Ended && e.Moves[0].GapMS > 0
	})
	f.Admin(http.MethodDelete, "/api/v1/replicas/c/drain", "").OK(t)
	f.empty("b")
	kit.Equal(t, "moves", movesIn(f.ended(f.whole(r))), "a>b drain, b>c drain")
	f.waitQuiet()
	kit.Equal(t, "b", f.emptied("b"), "1 moved, 0 finished")
}

func TestEmptyingAPrefillIsAPlainDrain(t *testing.T) {
	decoder := paced
	decoder.Role = "decode"
	f := startMoveFleet(t, []sim.Config{decoder, {Role: "decode"}, {Role: "prefill"}, {Role: "prefill"}})
	r := chatRequest(shortStream)
	f.place(t.Context(), r)
	for _, name := range []string{"c", "d"} {
		f.empty(name)
		kit.Equal(t, "state", f.Replica(name).State, fleet.Draining)
		kit.Equal(t, "moving", f.Replica(name).Moving, false)
	}
	f.engines[0].SetFaults(sim.Faults{})
	kit.Equal(t, "moves", movesIn(f.ended(f.whole(r))), "")
}

func TestStreamsLeaveAHungReplicaAsSoonAsItIsFoundHung(t *testing.T) {
	for _, emptied := range []bool{false, true} {
		t.Run(fmt.Sprint("being emptied: ", emptied), func(t *testing.T) {
			t.Parallel()
			f := startMoveFleet(t, []sim.Config{crawling, {}}, func(cfg *config.Config) { cfg.HealthTimeout = time.Second })
			r := chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, ""))
			bound := chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, `"n":2,`))
			f.run(t.Context(), r, bound)
			f.engines[0].SetFaults(sim.Faults{Hang: true})
			if emptied {
				kit.Eventually(t, "a is silent", func() bool {
					before := f.Metric("warmgate_time_between_tokens_seconds_count")
					<-time.After(3 * crawling.DecodeStep)
					return f.Metric("warmgate_time_between_tokens_seconds_count") == before
				})
				f.empty("a")
			}
			kit.Equal(t, "moves", movesIn(f.ended(f.whole(r))), "a>b engine_stopped")
			kit.Equal(t, "streams that cannot move, and still wait for a to recover", f.Replica("a").InFlight, 1)
		})
	}
}

package proxy_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	responsesPath = "/v1/responses"
	messagesPath  = "/v1/messages"
)

// unstreamedBodies ask each API for eight tokens.
var unstreamedBodies = map[string]string{
	kit.ChatPath:      `{"model":"sim-model","max_tokens":8,"messages":[{"role":"user","content":"Hello"}]}`,
	"/v1/completions": `{"model":"sim-model","max_tokens":8,"prompt":"Hello"}`,
	responsesPath:     `{"model":"sim-model","max_output_tokens":8,"input":"Hello"}`,
	messagesPath:      `{"model":"sim-model","max_tokens":8,"messages":[{"role":"user","content":"Hello"}]}`,
}

func streamedBody(path string) string { return `{"stream":true,` + unstreamedBodies[path][1:] }

func eachAPI(t *testing.T, test func(t *testing.T, kind, path string)) {
	eachEngine(t, []string{"vllm", "sglang"}, func(t *testing.T, kind string) {
		for path := range unstreamedBodies {
			t.Run(path, func(t *testing.T) { test(t, kind, path) })
		}
	})
}

// raised reads a stream as the API's official SDK does, and returns the message that it would raise.
func raised(path, stream string) string {
	for event := range strings.SplitAfterSeq(stream, "\n\n") {
		name, data, _ := strings.Cut(event, "data: ")
		var body struct{ Error struct{ Message string } }
		switch {
		case !strings.HasSuffix(event, "\n\n") || strings.HasPrefix(data, "[DONE]"):
			return ""
		case json.Unmarshal([]byte(data), &body) == nil && body.Error.Message != "" && (path != messagesPath || name == "event: error\n"):
			return body.Error.Message
		}
	}
	return ""
}

func TestStreamThatFailsAfterItsFirstTextRaisesAndIsCounted(t *testing.T) {
	eachAPI(t, func(t *testing.T, kind, path string) {
		for faults, cause := range map[sim.StreamFaults]string{
			{EndAfter: 6}: "stream_cut", {CutAfter: 6}: "stream_cut", {AbortAfter: 4}: "engine_aborted", {ErrorAfter: 6}: "engine_stream_error",
		} {
			switch {
			case faults.AbortAfter > 0 && path == messagesPath && kind == "sglang":
				continue // SGLang gives that the stop reason of a good answer.
			case faults.AbortAfter > 0 && path == messagesPath, faults.ErrorAfter > 0 && path == responsesPath && kind == "vllm":
				cause = "stream_cut"
			}
			engine := kit.Sim(t, sim.Config{Engine: kind})
			cfg := kit.Config(t, engine.URL())
			cfg.Resumes = 0
			router := kit.StartReady(t, cfg)
			engine.SetFaults(sim.Faults{StreamFaults: faults})
			reply := router.Post(path, streamedBody(path))
			if reply.Status != http.StatusOK || raised(path, reply.Body) == "" || strings.Contains(reply.Body, "response.completed") {
				t.Errorf("%+v: an SDK would not raise on %d %s", faults, reply.Status, reply.Body)
			}
			router.WaitIdle()
			kit.Equal(t, fmt.Sprintf("%+v: %s", faults, cause), router.Metric("warmgate_errors_total", `cause="`+cause+`"`), 1)
		}
	})
}

func TestAnswerThatFailsBeforeItsFirstTextIsRetriedOrGetsItsStatus(t *testing.T) {
	eachAPI(t, func(t *testing.T, kind, path string) {
		for _, c := range []struct {
			faults sim.Faults
			body   string
			status int
			skip   bool
		}{
			{sim.Faults{QueueFull: true}, streamedBody(path), 503, false},
			{sim.Faults{QueueFull: true}, unstreamedBodies[path], 503, false},
			{sim.Faults{EndAfter: 1}, streamedBody(path), 502, path == "/v1/completions"}, // Its first event has text.
			{sim.Faults{CutAfter: 1}, streamedBody(path), 502, path == "/v1/completions"},
			{sim.Faults{ErrorAfter: 1}, streamedBody(path), 500, path == "/v1/completions" || path == responsesPath && kind == "vllm"},
			{sim.Faults{AbortAfter: 4}, unstreamedBodies[path], 502, path == messagesPath && kind == "sglang"},
		} {
			if c.skip {
				continue
			}
			bad, other := kit.Sim(t, sim.Config{Engine: kind}), kit.Sim(t, sim.Config{Engine: kind})
			router := kit.StartReady(t, roundRobin(t, bad.URL(), other.URL()))
			bad.SetFaults(c.faults)
			reply := router.Post(path, c.body).OK(t)
			kit.Equal(t, fmt.Sprintf("%+v: replica", c.faults.StreamFaults), reply.Replica(), "b")
			kit.Equal(t, "raised", raised(path, reply.Body), "")
			kit.Equal(t, "opening events", strings.Count(reply.Body, "event: response.created")+strings.Count(reply.Body, "event: message_start") <= 1, true)

			other.SetFaults(c.faults)
			reply = router.Post(path, c.body)
			kit.Equal(t, "status, with no replica left", reply.Status, c.status)
			kit.Equal(t, "Retry-After", reply.Header.Get("Retry-After") != "", c.status == 503)
			kit.Equal(t, "JSON", json.Valid([]byte(reply.Body)), true)
		}
	})
}

// A 503 is retried up to the limit, and an error that may have been the prompt's doing only once.
func TestErrorUnder200IsRetriedAsOftenAsItsStatus(t *testing.T) {
	for faults, deliveries := range map[sim.Faults]int{{QueueFull: true}: 4, {ErrorAfter: 1}: 2} {
		var engines []*sim.Engine
		var urls []string
		for range 5 {
			engine := kit.Sim(t, sim.Config{Engine: "sglang", Faults: faults})
			engines, urls = append(engines, engine), append(urls, engine.URL())
		}
		cfg := roundRobin(t, urls...)
		cfg.Retries = 3
		kit.StartReady(t, cfg).Post(kit.ChatPath, kit.ChatStream)
		kit.Equal(t, "deliveries", requests(engines), deliveries)
	}
}

func TestEitherLegsFullQueueUnder200IsRetriedOrGetsItsStatus(t *testing.T) {
	for role := range 2 {
		f := startSplit(t, sim.Config{Engine: "sglang"}, 2, 2)
		workers := [][]*worker{f.prefills, f.decoders}[role]
		workers[0].SetFaults(sim.Faults{QueueFull: true})
		f.Post(kit.ChatPath, kit.ChatStream).OK(t)
		kit.Equal(t, "retries", f.Metric("warmgate_retries_total", `cause="engine_busy"`), 1)
		workers[1].SetFaults(sim.Faults{QueueFull: true})
		f.Post(kit.ChatPath, kit.ChatStream).Refused(t, http.StatusServiceUnavailable, "engine_busy")
		f.waitQuiet()
	}
}

func TestRefusalUnder200IsTheClientsAtOnce(t *testing.T) {
	const refusal = `{"error":{"message":"Too long.","type":"invalid_request_error","code":"context_length_exceeded","param":"messages"}}`
	expect := func(router *kit.Router) {
		t.Helper()
		reply := router.Post(kit.ChatPath, kit.ChatStream).Refused(t, http.StatusBadRequest, "context_length_exceeded")
		kit.Equal(t, "the engine's words", strings.Contains(reply.Body, `"Too long."`) && strings.Contains(reply.Body, `"messages"`), true)
		kit.Equal(t, "retries", router.Metric("warmgate_retries_total"), 0)
		router.WaitMetric(1, "warmgate_errors_total", `cause="engine_rejected"`)
	}
	refuse := func(w http.ResponseWriter, _ *http.Request) { kit.Event(w, refusal) }
	expect(kit.StartReady(t, roundRobin(t, kit.NewMock(t, refuse).URL, kit.NewMock(t, refuse).URL)))
	for role := range 2 {
		f := startSplit(t, sim.Config{Engine: "sglang"}, 1, 1)
		f.workers()[role].streams("data: "+refusal+"\n\n", end)
		expect(f.Router)
		f.waitQuiet()
	}
}

func TestBadUnstreamedAnswerIsRetried(t *testing.T) {
	for body, status := range map[string]int{
		``: 502, `{}`: 502, `{"choices":[]}`: 502, `<html>`: 502, `{"choices":[{"finish_reason":"stop"}]`: 502,
		`{"error":"oom"}`: 500, `{"object":"error","message":"busy","code":503}`: 503,
	} {
		bad := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		kit.Equal(t, body+": replica", kit.StartReady(t, roundRobin(t, bad.URL, kit.Sim(t, sim.Config{}).URL())).Post(kit.ChatPath, kit.Chat).OK(t).Replica(), "b")
		kit.Equal(t, body+": status", kit.StartReady(t, roundRobin(t, bad.URL)).Post(kit.ChatPath, kit.Chat).Status, status)
	}
}

func TestAnswerTooLongToHoldIsStillJudged(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	for reason, whole := range map[string]bool{"stop": true, "abort": false} {
		choice := `{"choices":[{"text":"` + long + `","finish_reason":"` + reason + `"}]}`
		for request, answer := range map[string]string{kit.Chat: choice, kit.ChatStream: "data: " + choice + "\n\n" + doneEvent} {
			router, _ := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
				if request == kit.Chat {
					w.Header().Set("Content-Length", fmt.Sprint(len(answer)))
				}
				_, _ = io.WriteString(w, answer) // A stream is one whatever its Content-Type.
			})
			reply := router.Post(kit.ChatPath, request)
			kit.Equal(t, reason+": whole", reply.Err == nil && reply.Body == answer, whole)
			kit.Equal(t, reason+": broken", reply.Err != nil && strings.HasPrefix(answer, reply.Body), !whole)
			router.WaitIdle()
			kit.Equal(t, reason+": no failure", router.Metric("warmgate_errors_total") == 0, whole)
		}
	}
}

func TestClientGetsOnlyWholeEventsAndThenTheError(t *testing.T) {
	const created = "event: response.created\n" + `data: {"type":"response.created","sequence_number":0,"response":{"id":"r"}}` + "\n\n"
	const delta = "event: response.output_text.delta\n" + `data: {"type":"response.output_text.delta","sequence_number":1,"delta":"Hi"}` + "\n\n"
	const failed = "event: response.failed\n" + `data: {"type":"response.failed","sequence_number":2,"response":{"error":{"message":"oom"}}}` + "\n\n"
	const block = "event: content_block_delta\n" + `data: {"type":"content_block_delta","delta":{"text":"Hi"}}` + "\n\n"
	for _, c := range []struct{ path, passed, withheld, says string }{
		{kit.ChatPath, scriptedText, `data: {"choices":[{"del`, "before it was complete"},
		{kit.ChatPath, scriptedText, doneEvent, "before it was complete"},
		{kit.ChatPath, scriptedText, `data: {"object":"error","message":"oom"}` + "\n\n" + doneEvent, "oom"},
		{messagesPath, block, `data: {"error":{"message":"oom"}}` + "\n\n", `"api_error"`},
		{responsesPath, created + delta, "event: error\n" + `data: {"type":"error","message":"oom"}` + "\n\n", `"sequence_number":2`},
		{responsesPath, created + delta + failed, "", `"sequence_number":3`},
	} {
		engine := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for _, b := range []byte(c.passed + c.withheld) {
				_, _ = w.Write([]byte{b})
				_ = http.NewResponseController(w).Flush()
			}
		})
		reply := kit.StartReady(t, kit.Config(t, engine.URL+",engine=llamacpp")).Post(c.path, streamedBody(c.path))
		last, passed := strings.CutPrefix(reply.Body, c.passed)
		if !passed || strings.Count(last, "data:") != 1 || raised(c.path, last) == "" || !strings.Contains(last, c.says) || reply.Err == nil {
			t.Errorf("after %q, the client got %q and %v", c.withheld, reply.Body, reply.Err)
		}
	}
}

func TestRefusalsOfMessagesHaveAnthropicsTypes(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	cfg := kit.Config(t, engine.URL())
	cfg.MaxBody = 1 << 10
	router := kit.StartReady(t, cfg)
	expect := func(path, body, want string) {
		t.Helper()
		var refusal struct {
			Type  string
			Error struct{ Type string }
		}
		reply := router.Post(path, body)
		kit.Must(t, json.Unmarshal([]byte(reply.Body), &refusal))
		kit.Equal(t, path, fmt.Sprint(reply.Status, " ", refusal.Type, " ", refusal.Error.Type), want)
	}
	for _, path := range []string{messagesPath, messagesPath + "/count_tokens?beta=true"} {
		expect(path, `{"model":"none"}`, "404 error not_found_error")
		expect(path, strings.Repeat(" ", 2<<10), "413 error request_too_large")
		expect(path, `{`, "400 error invalid_request_error")
	}
	expect(messagesPath+"/batches", "{}", "404 error not_found_error")
	expect(kit.ChatPath, `{"model":"none"}`, "404 error invalid_request_error")
	engine.SetFaults(sim.Faults{Reset: true})
	expect(messagesPath, unstreamedBodies[messagesPath], "502 error api_error")
	kit.Must(t, engine.Close())
	expect(messagesPath, unstreamedBodies[messagesPath], "503 error overloaded_error")

	router, _ = mockRouter(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, func(cfg *config.Config) { cfg.FirstByteTimeout = 10 * time.Millisecond })
	expect(messagesPath, unstreamedBodies[messagesPath], "504 error timeout_error")
}

func TestWholeAnswerStaysWholeIfTheConnectionThenBreaks(t *testing.T) {
	router, _ := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		kit.Event(w, `{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`)
		kit.Event(w, "[DONE]")
		panic(http.ErrAbortHandler)
	})
	kit.Equal(t, "ends whole", strings.HasSuffix(router.Post(kit.ChatPath, kit.ChatStream).OK(t).Body, "[DONE]\n\n"), true)
}

func TestAbortedBatchOfChatsIsAFailure(t *testing.T) {
	router, _ := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"choices":[{"index":0,"finish_reason":"stop"},{"index":1,"finish_reason":"abort"}]}`)
	})
	router.Post(kit.ChatPath+"/batch", `{"messages":[[],[]]}`).Refused(t, http.StatusBadGateway, "engine_aborted")
}

func TestProgressOfAPrefillIsNotHeldBack(t *testing.T) {
	router, _ := mockRouter(t, func(w http.ResponseWriter, r *http.Request) {
		kit.Event(w, `{"choices":[{"index":0,"delta":{"role":"assistant","content":null}}],"prompt_progress":{"total":9,"processed":1}}`)
		<-r.Context().Done()
	}, func(cfg *config.Config) { cfg.KeepAlive = time.Hour })
	reply, err := router.Client.Post(router.URL+kit.ChatPath, "application/json", strings.NewReader(kit.ChatStream))
	kit.Must(t, err)
	defer reply.Body.Close()
	line, err := bufio.NewReader(reply.Body).ReadString('\n')
	kit.Must(t, err)
	kit.Equal(t, "the first line has the progress", strings.Contains(line, "prompt_progress"), true)
}

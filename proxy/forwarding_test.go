package proxy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func mockRouter(t *testing.T, handler http.HandlerFunc, tune ...func(*config.Config)) (*kit.Router, *kit.Mock) {
	t.Helper()
	engine := kit.NewMock(t, handler)
	cfg := kit.Config(t, engine.URL)
	for _, change := range tune {
		change(&cfg)
	}
	return kit.StartReady(t, cfg), engine
}

func rawPost(body string, headers ...string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%s\r\n%s",
		kit.ChatPath, len(body), strings.Join(append(headers, ""), "\r\n"), body)
}

func TestEngineReceivesTheSameBytes(t *testing.T) {
	router, engine := mockRouter(t, nil)
	body := "{ \"unknown\":[1.0,1e400,\"\\u00e9\\/\"],\n\t\"model\":\"sim-model\",\"seed\":9007199254740993," +
		`"response_format":{"schema":{"z":1,"a":2,"m":3}},"stream":true} `
	router.Post(kit.ChatPath+"?api-version=1%2F2", body).OK(t)
	kit.Equal(t, "body", engine.Last().Body, body)
	kit.Equal(t, "target", engine.Last().Target, kit.ChatPath+"?api-version=1%2F2")

	router.Raw(strings.Replace(rawPost(kit.Chat), "POST /", "POST http://x/", 1)).Reply().OK(t)
	kit.Equal(t, "target of the absolute form", engine.Last().Target, kit.ChatPath)
}

func TestEveryRouteIsServed(t *testing.T) {
	router := kit.StartReady(t, kit.Config(t, kit.Sim(t, sim.Config{}).URL()))
	const messages = `"max_tokens":3,"messages":[{"role":"user","content":"Hi"}]`
	for _, c := range []struct{ path, fields, want string }{
		{"/v1/completions", `"prompt":"a"`, `"text"`},
		{"/v1/completions", `"prompt":["a","b"]`, `"index":1`},
		{"/v1/completions", `"prompt":[5,6]`, `"text"`},
		{"/v1/completions", `"prompt":[[5],[6,7]]`, `"index":1`},
		{"/v1/completions", `"prompt":"a","stream":true`, "data: [DONE]"},
		{kit.ChatPath, messages, `"content"`},
		{kit.ChatPath, messages + `,"stream":true`, "data: [DONE]"},
		{"/v1/messages", messages, `"stop_reason"`},
		{"/v1/messages", messages + `,"stream":true`, "message_stop"},
		{"/v1/messages/count_tokens", messages, `"input_tokens"`},
		{"/v1/responses", `"input":"Hi"`, `"output"`},
		{"/v1/responses", `"input":"Hi","stream":true`, "response.completed"},
		{"/v1/embeddings", `"input":["a","b"]`, `"embedding"`},
		{"/v1/rerank", `"query":"a","documents":["b"]`, `"relevance_score"`},
		{"/score", `"text_1":"a","text_2":"b"`, `"score"`},
		{"/classify", `"input":["a","b"]`, `"probs"`},
		{"/tokenize", `"prompt":"a"`, `"tokens"`},
		{"/detokenize", `"tokens":[97]`, `"prompt"`},
	} {
		if reply := router.Post(c.path, `{"model":"sim-model",`+c.fields+`}`).OK(t); !strings.Contains(reply.Body, c.want) {
			t.Errorf("%s %s: no %s in %s", c.path, c.fields, c.want, reply.Body)
		}
	}
	router.WaitIdle()
	kit.Equal(t, "errors", router.Metric("warmgate_errors_total"), 0)
}

func TestEnginesOwnModelRoutesAreForwardedAndGuarded(t *testing.T) {
	router, engine := mockRouter(t, nil, withTeamKey)
	for path := range strings.FieldsSeq(`/classify /pooling /v2/embed /generative_scoring /v1/systemone /v1/chat/completions/batch /cohere/v2/chat
		/generate /encode /v1/classify /v1/decisions /api/chat /api/generate
		/completion /completions /chat/completions /responses /infill /embedding /embeddings /reranking /v1/reranking /apply-template
		/chat/completions/input_tokens /v1/chat/completions/input_tokens /responses/input_tokens /v1/responses/input_tokens`) {
		router.Post(path, `{"model":"sim-model","encoder_urls":["x"],"http_worker_ipc":"x"}`, teamKey).OK(t)
		kit.Equal(t, "target", engine.Last().Target, path)
		kit.Equal(t, "body", strings.ReplaceAll(engine.Last().Body, " ", ""), `{"model":"sim-model"}`)
		router.Post(path, `{"image_data":["/srv/a.png"]}`, teamKey).Refused(t, http.StatusBadRequest, "media_not_allowed")
	}
}

func TestAudioUploadIsRoutedByItsModelField(t *testing.T) {
	engine := kit.NewMock(t, nil)
	router := kit.StartReady(t, kit.Config(t, kit.Sim(t, sim.Config{Models: []string{"other"}}).URL(), engine.URL))
	var form bytes.Buffer
	writer := multipart.NewWriter(&form)
	file, err := writer.CreateFormFile("file", "a.wav")
	kit.Must(t, err)
	_, err = file.Write(bytes.Repeat([]byte("RIFF\r\n--\x00"), 100_000))
	kit.Must(t, errors.Join(err, writer.WriteField("model", sim.DefaultModel), writer.Close()))
	router.Post("/v1/audio/transcriptions", form.String(), "Content-Type: "+writer.FormDataContentType()).OK(t)
	kit.Equal(t, "form", engine.Last().Body, form.String())
}

func TestOnlyListedRoutesAreForwarded(t *testing.T) {
	router, engine := mockRouter(t, nil)
	for _, path := range []string{
		"/reset_prefix_cache", "/server_info", "/metrics", "/v1/load_lora_adapter", "/kv_cache_events", "/v1/chat/completions/render",
		"/v1/responses/../../sleep", "/v1/responses/..", "/v1/responses/a%2F..%2F..%2Fsleep", "/v1/responses/a/b", "//v1/completions",
		"/invocations", "/vertex_generate", "/inference/v1/generate", "/v1/images/generations", "/lora-adapters", "/slots/0",
	} {
		router.Raw("POST "+path+" HTTP/1.1\r\nHost: x\r\n\r\n").Reply().Refused(t, http.StatusNotFound, "route_not_found")
	}
	reply := router.Get(kit.ChatPath).Refused(t, http.StatusMethodNotAllowed, "method_not_allowed")
	kit.Equal(t, "Allow", reply.Header.Get("Allow"), "POST")
	kit.Equal(t, "requests at the engine", len(engine.Received()), 0)
}

func TestRouterOnlyFieldsAndHeadersAreDropped(t *testing.T) {
	router, engine := mockRouter(t, nil)
	router.Post(kit.ChatPath, `{"kv_transfer_params":{"remote_host":"x"},"model":"sim-model","kv_transfer\u005fparams":1,`+
		`"bootstrap_host":"x","vllm_xargs":{"kv_cache_report_mode":"full","keep":1},"disaggregated_params":{}}`,
		"X-data-parallel-rank: 3", "x-trtllm-disagg-auth: x", "x-override-bootstrap-host: x").OK(t)
	got := engine.Last()
	kit.Equal(t, "body", strings.ReplaceAll(got.Body, " ", ""), `{"model":"sim-model","vllm_xargs":{"keep":1}}`)
	kit.Equal(t, "headers", got.Header.Get("X-Data-Parallel-Rank")+got.Header.Get("X-Trtllm-Disagg-Auth")+got.Header.Get("X-Override-Bootstrap-Host"), "")
	kit.Equal(t, "counted", router.Metric("warmgate_dropped_fields_total"), 8)
}

func TestClientsOwnTransferParamsReachTheEngine(t *testing.T) {
	router, engine := mockRouter(t, nil)
	router.Post(kit.ChatPath, `{"kv_transfer_params":{"remote_host":"x","lmcache.skip_save":true,"do_remote_prefill":true},"model":"sim-model"}`).OK(t)
	kit.Equal(t, "body", strings.ReplaceAll(engine.Last().Body, " ", ""), `{"kv_transfer_params":{"lmcache.skip_save":true},"model":"sim-model"}`)
	kit.Equal(t, "counted", router.Metric("warmgate_dropped_fields_total"), 2)
}

func TestHeadersThatChangeHowAnEngineReadsTheBodyAreDropped(t *testing.T) {
	router, engine := mockRouter(t, nil)
	router.Post(kit.ChatPath, kit.Chat, "X-Body-Compressed: zstd", "X-Trtllm-Msgpack: 1").OK(t)
	kit.Equal(t, "headers", engine.Last().Header.Get("X-Body-Compressed")+engine.Last().Header.Get("X-Trtllm-Msgpack"), "")
}

func TestChatTemplateReachesOnlyAnEngineThatGuardsIt(t *testing.T) {
	const (
		sent = `{"chat_template":"{{1}}","model":"sim-model","lora_request":{"lora_path":"/srv/a"},"chat_template_kwargs":{"chat_template":"{{2}}","a":1}}`
		bare = `{"model":"sim-model","chat_template_kwargs":{"a":1}}`
		kept = `{"chat_template":"{{1}}","model":"sim-model","chat_template_kwargs":{"chat_template":"{{2}}","a":1}}`
	)
	for kind, want := range map[string]struct {
		body    string
		dropped float64
	}{"trtllm": {bare, 3}, "sglang": {bare, 3}, "generic": {bare, 3}, "vllm": {kept, 1}} {
		engine := kit.NewMock(t, nil)
		router := kit.StartReady(t, kit.Config(t, engine.URL+",engine="+kind))
		router.Post(kit.ChatPath, sent).OK(t)
		posts := slices.DeleteFunc(engine.Received(), func(r kit.Received) bool { return r.Target != kit.ChatPath })
		kit.Equal(t, "body at "+kind, strings.ReplaceAll(posts[0].Body, " ", ""), want.body)
		kit.Equal(t, "counted", router.Metric("warmgate_dropped_fields_total"), want.dropped)
	}
}

func TestHopByHopHeadersStopHere(t *testing.T) {
	router, engine := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		kit.Hijack(w, "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nConnection: close, X-Private\r\nX-Private: 1\r\n"+
			"Keep-Alive: timeout=5\r\nX-Kept: 1\r\n\r\n"+kit.Answer)
	})
	for _, connection := range []string{"X-Hop", "close, X-Hop", "keep-alive\r\nConnection: x-hop"} {
		reply := router.Raw(rawPost(kit.Chat, "Connection: "+connection, "X-Hop: 1", "Keep-Alive: 5", "TE: trailers", "Upgrade: h2c",
			"Proxy-Authorization: x", "Authorization: Bearer mine", "Accept-Encoding: gzip", "Traceparent: 00-ab", "Anthropic-Version: 1")).Reply().OK(t)
		kit.Equal(t, "headers at the engine", fmt.Sprint(slices.Sorted(maps.Keys(engine.Last().Header))),
			"[Anthropic-Version Content-Length Content-Type Traceparent X-Request-Id]")
		kit.Equal(t, "headers at the client", reply.Header.Get("X-Kept")+reply.Header.Get("X-Private")+reply.Header.Get("Keep-Alive"), "1")
	}
}

func TestRedirectIsNeitherFollowedNorRelayed(t *testing.T) {
	elsewhere := kit.NewMock(t, nil)
	router, _ := mockRouter(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL+kit.ChatPath, http.StatusTemporaryRedirect)
	})
	reply := router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusBadGateway, "engine_redirect")
	kit.Equal(t, "Location", reply.Header.Get("Location"), "")
	kit.Equal(t, "requests elsewhere", len(elsewhere.Received()), 0)
}

func TestBackendURLForms(t *testing.T) {
	for suffix, prefix := range map[string]string{"": "", "/": "", "/v1": "", "/team/v1/": "/team"} {
		var healthChecks atomic.Int32
		engine := kit.UnstartedMock(t, nil)
		mux, mock := http.NewServeMux(), engine.Config.Handler
		mux.HandleFunc(prefix+"/health", func(http.ResponseWriter, *http.Request) { healthChecks.Add(1) })
		mux.Handle(prefix+"/v1/models", mock)
		mux.Handle(prefix+kit.ChatPath, mock)
		engine.Config.Handler = mux
		engine.Start()
		for _, root := range []string{engine.URL, strings.TrimPrefix(engine.URL, "http://")} {
			kit.StartReady(t, kit.Config(t, root+suffix)).Post(kit.ChatPath, kit.Chat).OK(t)
			kit.Equal(t, root+suffix, engine.Last().Target, prefix+kit.ChatPath)
		}
		kit.Equal(t, "health was found", healthChecks.Load() >= 2, true)
	}
}

func TestPipelinedAndChunkedRequestsKeepTheirBounds(t *testing.T) {
	router, engine := mockRouter(t, nil)
	inner := `{"model":"sim-model","x":"` + "\r\n\r\nGET /healthz HTTP/1.1\r\n\r\n" + `"}`
	chunked := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n5;a=b\r\n%s\r\n%x\r\n%s\r\n0\r\nT: 1\r\n\r\n",
		kit.ChatPath, kit.Chat[:5], len(kit.Chat)-5, kit.Chat[5:])
	conn := router.Raw(rawPost(inner) + chunked + "\r\n" + rawPost(kit.Chat))
	for i, want := range []string{inner, kit.Chat, kit.Chat} {
		kit.Equal(t, "reply", conn.Reply().OK(t).Body, kit.Answer)
		kit.Equal(t, "body", engine.Received()[i].Body, want)
	}
}

func TestBodyOfARefusedRequestIsNeverTakenForARequest(t *testing.T) {
	router, engine := mockRouter(t, nil)
	inner := rawPost(kit.Chat)
	for _, start := range []string{"POST /nowhere", "GET /healthz", "GET /v1/models", "PUT " + kit.ChatPath} {
		conn := router.Raw(fmt.Sprintf("%s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", start, len(inner), inner))
		kit.Must(t, conn.Reply().Err)
		if second := conn.Reply(); second.Err == nil {
			t.Errorf("%s: its body got a reply: %d", start, second.Status)
		}
	}
	kit.Equal(t, "requests at the engine", len(engine.Received()), 0)
}

func TestExpectContinue(t *testing.T) {
	router, engine := mockRouter(t, nil, func(cfg *config.Config) { cfg.MaxBody = 1000 })
	conn := router.Raw(strings.TrimSuffix(rawPost(kit.Chat, "Expect: 100-continue"), kit.Chat))
	kit.Equal(t, "interim status", conn.Reply().Status, http.StatusContinue)
	_, err := io.WriteString(conn, kit.Chat)
	kit.Must(t, err)
	conn.Reply().OK(t)
	kit.Equal(t, "Expect at the engine", engine.Last().Header.Get("Expect"), "")

	router.Raw("POST /v1/completions HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 1001\r\n\r\n").
		Reply().Refused(t, http.StatusRequestEntityTooLarge, "body_too_large")
}

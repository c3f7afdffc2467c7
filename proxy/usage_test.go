package proxy_test

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestStreamThatAsksForNoUsageIsCountedAndUnchanged(t *testing.T) {
	varying := regexp.MustCompile(`"id":"[^"]*"|"created":\d+`)
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		engine := kit.Sim(t, sim.Config{Engine: kind})
		router := kit.StartReady(t, kit.Config(t, engine.URL()))
		direct := router.Do(t.Context(), http.MethodPost, engine.URL()+kit.ChatPath, kit.ChatStream).OK(t)
		routed := router.Post(kit.ChatPath, kit.ChatStream).OK(t)
		kit.Equal(t, "events", varying.ReplaceAllString(routed.Body, ""), varying.ReplaceAllString(direct.Body, ""))
		router.WaitMetric(8, "warmgate_tokens_total", `kind="completion"`)

		split := startSplit(t, sim.Config{Engine: kind}, 1, 1)
		kit.Equal(t, "usage after a handoff", strings.Contains(split.Post(kit.ChatPath, kit.ChatStream).OK(t).Body, "prompt_tokens"), false)
		split.WaitMetric(8, "warmgate_tokens_total", `kind="completion"`)
	})
}

func TestUsageThatSGLangWasStartedToSendReachesTheClient(t *testing.T) {
	const usage = `{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":1}}`
	engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/server_info" {
			_, _ = io.WriteString(w, `{"stream_response_default_include_usage":true}`)
		} else {
			kit.Event(w, finishedChoice+"\n\ndata: "+usage+"\n\ndata: [DONE]")
		}
	})
	router := kit.StartReady(t, kit.Config(t, engine.URL+",engine=sglang"))
	kit.Equal(t, "reply", router.Post(kit.ChatPath, kit.ChatStream).OK(t).Body, "data: "+finishedChoice+"\n\ndata: "+usage+"\n\n"+doneEvent)
	kit.Equal(t, "request", engine.Last().Body, kit.ChatStream)
}

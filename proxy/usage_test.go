package proxy_test

import (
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

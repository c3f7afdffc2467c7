package proxy_test

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// On SIGTERM, vLLM kills its engine and stops listening, but sends its open streams nothing more.
func TestStreamsLeaveAVLLMThatHasStoppedListening(t *testing.T) {
	front := httptest.NewUnstartedServer(nil)
	t.Cleanup(front.Close)
	f := startMoveFleet(t, []sim.Config{crawling, {}}, func(cfg *config.Config) {
		target, err := url.Parse(cfg.Backends[0].URL())
		kit.Must(t, err)
		front.Config.Handler = httputil.NewSingleHostReverseProxy(target)
		front.Config.SetKeepAlivesEnabled(false) // vLLM closes its idle connections too.
		front.Start()
		cfg.Backends[0], cfg.HealthTimeout = kit.Config(t, front.URL).Backends[0], time.Second
	})
	r := chatRequest(streamOf(kit.ChatPath, "Hello", longAnswer, ""))
	f.run(t.Context(), r)
	kit.Must(t, front.Listener.Close())
	f.engines[0].SetFaults(sim.Faults{Hang: true})
	kit.Eventually(t, "the stream has left a", func() bool { return f.Replica("a").InFlight == 0 })
	kit.Equal(t, "moves", movesIn(f.ended(f.whole(r))), "a>b engine_stopped")
	kit.Eventually(t, "a no longer counts as hung, which would keep it out after a restart", func() bool { return f.Replica("a").Symptom == "" })
}

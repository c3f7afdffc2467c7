package proxy_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestAThreadIsRefusedSoThatTheSDKSendsWholeHistories(t *testing.T) {
	router, engine := mockRouter(t, nil)
	with := func(member string) string { return "{" + member + "," + kit.Chat[1:] }
	for _, thread := range []string{`{"type":"create"}`, `{"type":"continue","previous_message_id":"m1"}`} {
		reply := router.Post("/v1/messages?beta=true", with(`"thread":`+thread))
		reply.Refused(t, http.StatusBadRequest, "thread_unsupported_request")
		kit.Equal(t, "what the SDK reads", gjson.Get(reply.Body, "error.details.error_code").Str, "thread_unsupported_request")
	}
	kit.Equal(t, "forwarded", len(engine.Received()), 0)

	router.Post("/v1/messages", with(`"thread":null`)).OK(t)
	router.Post("/v1/messages", with(`"metadata":{"thread":{}}`)).OK(t)
	router.Post(kit.ChatPath, with(`"thread":{}`)).OK(t)
}

func TestOnlyCodexsResponsesAreKeptAliveWithEvents(t *testing.T) {
	const event = "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n"
	engine := kit.Sim(t, sim.Config{DecodeStep: 20 * time.Millisecond})
	cfg := roundRobin(t, engine.URL())
	commentingOften(&cfg)
	router := kit.StartReady(t, cfg)
	for _, c := range []struct{ path, header, want, other string }{
		{"/v1/responses", "originator", event, comment},
		{"/v1/responses", "another", comment, event},
		{kit.ChatPath, "originator", comment, event},
	} {
		body := router.Post(c.path, streamedBody(c.path), c.header+": codex_exec").OK(t).Body
		if !strings.Contains(body, c.want) || strings.Contains(body, c.other) {
			t.Errorf("%s with %s: want only %q in %q", c.path, c.header, c.want, body)
		}
	}
}

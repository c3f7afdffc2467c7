package client

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

var patient = Client{Transport: &http.Transport{}, Key: "key", Timeout: time.Minute}

func TestPostSendsItsBytesAndFollowsNoRedirect(t *testing.T) {
	engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Warmgate-Route", "exact")
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	x := patient.Post(t.Context(), Request{ID: "one", URL: engine.URL + ChatPath, Header: "X-A: 1\r\nX-B: b:c\r\n", Body: []byte("{ }")})
	kit.Equal(t, "exchange", fmt.Sprintf("%d %s %q", x.Status, x.Route, x.Error), `307 exact ""`)
	kit.Equal(t, "requests", len(engine.Received()), 1)
	kit.Equal(t, "body", engine.Last().Body, "{ }")
	for name, want := range map[string]string{IDHeader: "one", "Authorization": "Bearer key", "X-A": "1", "X-B": "b:c"} {
		kit.Equal(t, name, engine.Last().Header.Get(name), want)
	}
}

func TestLeavingHangsUp(t *testing.T) {
	left := make(chan struct{})
	engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		kit.Event(w, "1")
		kit.Event(w, "2")
		<-r.Context().Done()
		close(left)
	})
	x := patient.Post(t.Context(), Request{URL: engine.URL, LeaveAfter: 2})
	kit.Equal(t, "left, streamed, events", fmt.Sprint(x.Left, x.Events, CountEvents(x.Reply)), "true true 2")
	<-left
}

func TestFailuresArePartOfTheExchange(t *testing.T) {
	hasty := patient
	hasty.Timeout = time.Millisecond
	for want, c := range map[string]struct {
		Client
		handler http.HandlerFunc
	}{
		"--request-timeout": {hasty, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		"unexpected EOF": {patient, func(w http.ResponseWriter, _ *http.Request) {
			kit.Hijack(w, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}")
		}},
		"over 64 MiB": {patient, func(w http.ResponseWriter, r *http.Request) {
			for piece := make([]byte, 1<<20); r.Context().Err() == nil; {
				_, _ = w.Write(piece)
			}
		}},
	} {
		if x := c.Post(t.Context(), Request{URL: kit.NewMock(t, c.handler).URL}); !strings.Contains(x.Error, want) {
			t.Errorf("got %q, want %q", x.Error, want)
		}
	}
}

func TestChatBodies(t *testing.T) {
	var profile plan.Profile
	kit.Must(t, json.Unmarshal([]byte(`{"MaxTokens":7,"ExtraBody":{"temperature":1,"max_completion_tokens":9}}`), &profile))
	for want, chat := range map[string]Chat{
		"temperature:0": {},
		"stream:true stream_options:map[include_usage:true] temperature:0": {Stream: true},
		"max_completion_tokens:9 max_tokens:7 temperature:1":               {Profile: profile},
		"max_tokens:1 temperature:1":                                       {Profile: profile, Members: map[string]any{"max_tokens": 1}},
	} {
		chat.Model, chat.Text = `m"`, "a\"}]\n\\"
		var body map[string]any
		kit.Must(t, json.Unmarshal(chat.Body(), &body))
		kit.Equal(t, "model and text", fmt.Sprint(body["model"], body["messages"]), `m"[map[content:`+chat.Text+" role:user]]")
		delete(body, "model")
		delete(body, "messages")
		kit.Equal(t, "members", fmt.Sprint(body), "map["+want+"]")
	}
}

func TestPromptsAreFreshAndTheProfilesComeInTurn(t *testing.T) {
	a, b := FreshPrefix(100), FreshPrefix(100)
	kit.Equal(t, "they differ within the first words", a[:20] != b[:20], true)
	kit.Equal(t, "long enough", len(strings.Fields(a)) >= 100, true)
	kit.Equal(t, "the third of two", Question(plan.Profile{Prompts: []string{"a", "b"}}, 2), "a")
}

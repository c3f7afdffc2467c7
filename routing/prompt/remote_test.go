package prompt

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
)

const renderPath = "/v1/chat/completions/render"

// fakeEngine answers each path with a status: 404 if it has none, and never if that is 0.
type fakeEngine struct {
	statuses map[string]int
	asked    string // the last path that answered, and its body
}

func (e *fakeEngine) RoundTrip(r *http.Request) (*http.Response, error) {
	status, ok := e.statuses[r.URL.Path]
	if !ok {
		status = http.StatusNotFound
	} else if status == 0 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	e.asked = r.URL.Path + " " + string(must(io.ReadAll(r.Body)))
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(`{"tokens": [4, 2]}`))}, nil
}

func connect(t *testing.T, kind inference.Engine, statuses map[string]int) (*fakeEngine, Encoder, error) {
	fake := &fakeEngine{statuses: statuses}
	encoder, err := Remote(t.Context(), engine.Client{Transport: fake}, kind, "m")
	return fake, encoder, err
}

func TestRemotePicksTheBestRouteOrNamesTheFlag(t *testing.T) {
	for _, c := range []struct {
		kind     inference.Engine
		statuses map[string]int
		want     string
	}{
		{inference.VLLM, map[string]int{renderPath: 200, "/tokenize": 200}, "render"},
		{inference.VLLM, map[string]int{renderPath: 403, "/tokenize": 200}, "tokenize"},
		{inference.VLLM, map[string]int{renderPath: 503, "/tokenize": 200}, "503 Service Unavailable"},
		{inference.VLLM, nil, "--enable-scale-out"},
		{inference.SGLang, map[string]int{"/v1/tokenize": 200}, "tokenize"},
		{inference.TRTLLM, nil, "TRTLLM_ENABLE_RENDER_ENDPOINTS=1"},
	} {
		_, encoder, err := connect(t, c.kind, c.statuses)
		if err == nil && encoder.String() != c.want || err != nil && !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("%s with %v: got %v, %v; want %s", c.kind, c.statuses, encoder, err, c.want)
		}
	}
}

func TestRemoteAsksForTheSamePrompt(t *testing.T) {
	const chat = `{"model":"alias","stream":true,"reasoning_effort":"none","messages":[{"reasoning_content":"r","role":"assistant"}]}`
	for _, c := range []struct {
		route      string
		api        inference.API
		body, want string
		whole      bool
	}{
		{renderPath, inference.Chat, chat, `{"model":"m","reasoning_effort":"none","messages":[{"reasoning_content":"r","role":"assistant"}]}`, true},
		{"/tokenize", inference.Chat, chat, `{"model":"m","messages":[{"role":"assistant","reasoning":"r"}],"chat_template_kwargs":{"enable_thinking":false,"reasoning_effort":"none"}}`, true},
		{"/tokenize", inference.Completions, `{"prompt":["a","b"],"add_special_tokens":false}`, `{"model":"m","prompt":"a","add_special_tokens":false}`, false},
	} {
		fake, encoder, _ := connect(t, inference.VLLM, map[string]int{c.route: 200})
		got, err := encoder.Encode(t.Context(), c.api, []byte(c.body), []uint32{9})
		if fake.asked != c.route+" "+c.want || !slices.Equal(got.IDs, []uint32{4, 2}) || got.Whole != c.whole {
			t.Errorf("%s: asked %s\ngot %v, %v", c.body, fake.asked, got, err)
		}
	}
}

func TestRemoteSendsNeitherMediaNorIDs(t *testing.T) {
	fake, encoder, _ := connect(t, inference.VLLM, map[string]int{renderPath: 200})
	fake.asked = ""
	for _, message := range []string{
		`{"content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}`,
		`{"content": [{"type": "text", "uuid": "1", "audio_url": "data:,"}]}`,
		`{"c\u006fntent": [{"type": "hologram"}]}`,
	} {
		if _, err := encoder.Encode(t.Context(), inference.Chat, []byte(`{"messages": [`+message+`]}`), nil); !errors.Is(err, ErrUnsupported) {
			t.Errorf("%s: got %v", message, err)
		}
	}
	got, err := encoder.Encode(t.Context(), inference.Completions, []byte(`{"prompt": [7]}`), nil)
	if !slices.Equal(got.IDs, []uint32{7}) || fake.asked != "" {
		t.Errorf("got %v, %v; the engine was asked %q", got, err, fake.asked)
	}
}

func TestTokenizeRouteIsNotAskedWhatItWouldIgnore(t *testing.T) {
	_, encoder, _ := connect(t, inference.VLLM, map[string]int{"/tokenize": 200})
	for fields, want := range map[string]error{
		`"response_format": {"type": "json_object"}`:                                ErrUnsupported,
		`"tools": [{}], "tool_choice": "none"`:                                      ErrUnsupported,
		`"tools": [{}], "tool_choice": "auto", "response_format": {"type": "text"}`: nil,
	} {
		if _, err := encoder.Encode(t.Context(), inference.Chat, []byte(`{"messages": [{}], `+fields+`}`), nil); !errors.Is(err, want) {
			t.Errorf("%s: got %v", fields, err)
		}
	}
}

func TestRemoteTellsABadBodyFromABadEngine(t *testing.T) {
	fake, encoder, _ := connect(t, inference.VLLM, map[string]int{renderPath: 200})
	for status, want := range map[int]bool{400: true, 422: true, 403: false, 404: false, 429: false, 500: false} {
		fake.statuses[renderPath] = status
		if _, err := encoder.Encode(t.Context(), inference.Chat, []byte(hello), nil); err == nil || errors.Is(err, ErrUnsupported) != want {
			t.Errorf("%d: got %v", status, err)
		}
	}
}

func TestRemoteBoundsItsCallsAndItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, encoder, _ := connect(t, inference.VLLM, map[string]int{renderPath: 200})
		fake.statuses[renderPath] = 0
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		results := make(chan error)
		for range maxCalls + 1 {
			go func() {
				_, err := encoder.Encode(ctx, inference.Chat, []byte(hello), nil)
				results <- err
			}()
		}
		if err := <-results; !errors.Is(err, ErrBusy) || ctx.Err() != nil {
			t.Errorf("the call too many: %v", err)
		}
		for range maxCalls {
			if err := <-results; !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a call that hung: %v", err)
			}
		}
		fake.statuses[renderPath] = 200
		if _, err := encoder.Encode(t.Context(), inference.Chat, []byte(hello), nil); err != nil {
			t.Errorf("afterwards: %v", err)
		}
	})
}

func TestRemoteGivesMessagesAndResponsesToTheirOwnRoutesOrAsChats(t *testing.T) {
	const messages = `{"model":"alias","stream":true,"system":"s","messages":[{"role":"user","content":"u"}],"tool_choice":{"type":"none"}}`
	fake, encoder, _ := connect(t, inference.VLLM, map[string]int{renderPath: 200, "/v1/messages/render": 200, "/v1/responses/render": 200})
	must(encoder.Encode(t.Context(), inference.Messages, []byte(messages), nil))
	if want := `/v1/messages/render {"model":"m","system":"s","messages":[{"role":"user","content":"u"}],"tool_choice":{"type":"none"}}`; fake.asked != want {
		t.Errorf("vLLM was asked %s", fake.asked)
	}

	fake.asked = ""
	for _, body := range []string{
		`{"messages": [{"content": [{"type": "tool_result", "content": [{"type": "image", "source": {}}]}]}]}`,
		`{"input": [{"output": [{"type": "input_image", "image_url": "data:,"}]}]}`,
		`{"input": "more", "previous_response_id": "a"}`,
	} {
		if _, err := encoder.Encode(t.Context(), apiOf([]byte(body)), []byte(body), nil); !errors.Is(err, ErrUnsupported) || fake.asked != "" {
			t.Errorf("%s: got %v; the engine was asked %q", body, err, fake.asked)
		}
	}

	fake, encoder, _ = connect(t, inference.SGLang, map[string]int{"/v1/tokenize": 200})
	must(Converters(encoder, inference.SGLang, inference.Messages)[0].Encode(t.Context(), inference.Messages, []byte(messages), nil))
	want := `/v1/tokenize {"model":"m","messages":[{"role":"system","content":"s"},{"role":"user","content":"u"}],"tool_choice":"none"}`
	if fake.asked != want || Renders(encoder, inference.Messages) {
		t.Errorf("SGLang was asked %s", fake.asked)
	}
}

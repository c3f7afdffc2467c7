//go:build e2e && linux

package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"
)

const greedyChat = `{"messages":[{"role":"user","content":"Name a colour."}],"temperature":0,"max_tokens":4}`

func (e endpoint) postWithHeader(t *testing.T, path, body, name, value string) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, e.url+path, strings.NewReader(body))
	must(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + e.key}, name: {value}}
	response, err := httpClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	must(t, err)
	return reply{status: response.StatusCode, header: response.Header, body: gjson.ParseBytes(raw)}
}

func (f *fleet) checkCompressedBody(t *testing.T) {
	const path, text = "/v1/chat/completions", "choices.0.message.content"
	want := f.engines[0].fetch(t, http.MethodPost, path, greedyChat).ok(t).body.Get(text).Str
	packed := string(zstd.EncodeTo(nil, []byte(greedyChat)))
	if got := f.router.alice.postWithHeader(t, path, packed, "Content-Encoding", "zstd").ok(t).body; want == "" || got.Get(text).Str != want {
		t.Errorf("got %s, want the text %q", got.Raw, want)
	}
}

// checkCORSStopsAtTheRouter is for the engines that admit every origin by default, which vLLM no longer does.
func (f *fleet) checkCORSStopsAtTheRouter(t *testing.T) {
	admitted := func(e endpoint) string {
		return e.postWithHeader(t, "/v1/chat/completions", greedyChat, "Origin", "https://page.example").ok(t).header.Get("Access-Control-Allow-Origin")
	}
	if direct, routed := admitted(f.engines[0].endpoint), admitted(f.router.alice); direct == "" || routed != "" {
		t.Errorf("the engine admits the origin %q, and the router %q", direct, routed)
	}
}

// checkOwnRoute returns a check that a field of the reply from one of the engine's own routes equals a direct call's.
func (f *fleet) checkOwnRoute(path, body, field string) func(*testing.T) {
	return func(t *testing.T) {
		want := f.engines[0].fetch(t, http.MethodPost, path, body).ok(t).body.Get(field).String()
		if got := f.router.alice.fetch(t, http.MethodPost, path, body).ok(t).body; want == "" || got.Get(field).String() != want {
			t.Errorf("%s: got %s, want %s to be %q", path, got.Raw, field, want)
		}
	}
}

const (
	vllmBatch       = `{"messages":[[{"role":"user","content":"Hi"}],[{"role":"user","content":"Name a colour."}]],"temperature":0,"max_tokens":4}`
	sglangGenerate  = `{"text":"One, two,","sampling_params":{"temperature":0,"max_new_tokens":4}}`
	llamaCompletion = `{"prompt":"One, two,","temperature":0,"n_predict":4}`
)

// The router leaves a client's template to vLLM, which must refuse it in both places while it is not told to trust it.
func (f *fleet) checkVLLMGuardsTemplates(t *testing.T) {
	for _, member := range []string{`"chat_template":"{{ 1 }}"`, `"chat_template_kwargs":{"chat_template":"{{ 1 }}"}`} {
		for _, path := range []string{"/v1/chat/completions", "/tokenize"} {
			r := f.router.alice.fetch(t, http.MethodPost, path, "{"+member+","+greedyChat[1:])
			if r.status == http.StatusOK || !strings.Contains(r.body.Raw, "--trust-request-chat-template") {
				t.Errorf("%s with %s: status %d, body %s", path, member, r.status, r.body.Raw)
			}
		}
	}
}

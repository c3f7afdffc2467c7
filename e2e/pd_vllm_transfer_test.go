//go:build e2e && linux

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

// spoilHandoffs stands before a prefill, and has its handoffs name an engine that the decoder will not find there.
func spoilHandoffs(t *testing.T, prefill *engine) (root string) {
	target, err := url.Parse(prefill.url)
	must(t, err)
	relay := httputil.NewSingleHostReverseProxy(target)
	relay.ModifyResponse = func(r *http.Response) error {
		defer func(body io.Closer) { _ = body.Close() }(r.Body)
		body, err := io.ReadAll(r.Body)
		const field = `"remote_engine_id":"`
		r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(field), []byte(field+"not-"), 1)))
		r.Header.Del("Content-Length")
		return err
	}
	server := httptest.NewServer(relay)
	t.Cleanup(server.Close)
	return server.URL
}

// checkFailedTransfer leaves blocks held on the prefill, and failures in the decoder's counters.
func (p *pair) checkFailedTransfer(t *testing.T) {
	r := launchRouter(t, "--routing", "rr", "--prefill", spoilHandoffs(t, p.prefill)+",name=spoilt",
		"--prefill", p.prefill.url+",name="+p.prefill.name, "--decode", p.decoder.url+",name="+p.decoder.name)
	r.awaitReady(t, []*engine{{process: &process{name: "spoilt"}}, p.prefill, p.decoder})
	for range 2 { // One of them goes to each prefill first.
		stream := r.alice.postChat(t, chat.request(true, freshPrompt(chat))).ok(t)
		if body := stream.body.Raw; strings.Contains(body, `"error"`) || strings.Count(body, `"role"`) != 1 || !strings.Contains(body, "[DONE]") {
			t.Errorf("want one whole answer, have %s", body)
		}
	}
	if retries := r.admin.metric(t, "warmgate_retries_total", "cause=engine_stream_error"); retries == 0 {
		t.Error("no error event was retried")
	}
}

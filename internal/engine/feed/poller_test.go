package feed

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// followPolls follows a TensorRT-LLM that answers its polls in turn, and returns when the poll after them has come.
func followPolls(t *testing.T, ranks int, answers ...http.HandlerFunc) *followed {
	script, done := make(chan http.HandlerFunc, len(answers)+1), make(chan struct{})
	for _, answer := range answers {
		script <- answer
	}
	script <- func(_ http.ResponseWriter, r *http.Request) {
		close(done)
		<-r.Context().Done()
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /kv_cache_events", func(w http.ResponseWriter, r *http.Request) { (<-script)(w, r) })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	cfg := Config{Kind: inference.TRTLLM, Client: engine.Client{Root: server.URL, Transport: &http.Transport{DisableKeepAlives: true}}}
	for range ranks {
		cfg.Indexes = append(cfg.Indexes, kvcache.NewIndex())
	}
	f := follow(t, cfg)
	<-done
	return f
}

// polledStore answers with a one-token prompt, and a second block of another size, which does not count.
func polledStore(rank, id, token int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"event_id":%d,"attention_dp_rank":%d,"data":{"type":"stored","blocks":[
			{"block_hash":%[3]d,"tokens":[{"token_id":%[3]d}]},{"block_hash":0,"tokens":[{"token_id":0},{"token_id":0}]}]}}]`, id, rank, token)
	}
}

func TestFeedPollsTensorRT(t *testing.T) {
	failing := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }
	garbled := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{") }
	closing := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		polledStore(0, 1, 2)(w, r)
	}
	dropping := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n[]")
	}
	type polls = []http.HandlerFunc
	for name, c := range map[string]struct {
		then    polls
		history kvcache.History
		resets  string
		tokens  []uint32
	}{
		"in order":            {polls{polledStore(0, 1, 2)}, kvcache.Complete, "", []uint32{1, 2}},
		"a gap":               {polls{polledStore(0, 2, 2)}, kvcache.Degraded, "gap", []uint32{2}},
		"a restart":           {polls{polledStore(0, 0, 2)}, kvcache.Complete, "restart", []uint32{2}},
		"a failed poll":       {polls{failing, failing}, kvcache.Degraded, "disconnected", nil},
		"an unknown form":     {polls{garbled, polledStore(0, 5, 2)}, kvcache.Degraded, "undecodable", []uint32{2}},
		"an announced close":  {polls{closing, polledStore(0, 2, 3)}, kvcache.Complete, "", []uint32{1, 2, 3}},
		"a dropped idle line": {polls{dropping, polledStore(0, 1, 2)}, kvcache.Degraded, "disconnected", []uint32{2}},
	} {
		t.Run(name, func(t *testing.T) {
			f := followPolls(t, 1, append(polls{polledStore(0, 0, 1)}, c.then...)...)
			f.want(c.history, c.resets, c.tokens...)
			if status := f.Status(); status.Connected != (c.tokens != nil) || (status.Gaps == 1) != (c.resets == "gap") {
				t.Errorf("got %+v", status)
			}
		})
	}
}

func TestFeedCountsTensorRTsRanksApart(t *testing.T) {
	f := followPolls(t, 2, polledStore(0, 0, 1), polledStore(1, 0, 2), polledStore(0, 1, 3), polledStore(2, 0, 4))
	f.want(kvcache.Complete, "", 1, 3)
	if stats := f.cfg.Indexes[1].Stats(); stats.Blocks != 1 || !stats.Inexact {
		t.Errorf("the second rank, beside a third that has no index: %+v", stats)
	}
}

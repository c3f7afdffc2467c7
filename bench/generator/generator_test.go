package main

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/workload"
)

func TestBackendServesAndCountsBothToolsChats(t *testing.T) {
	b := &backend{countTokens: countWords}
	server := b.start()
	defer server.Close()
	for body, tokens := range map[string]int{
		`{"messages":[{"content":" a b c"}],"max_tokens":2}`:                                   2,
		`{"messages":[{"content":[{"type":"text","text":" a b"}]}],"max_completion_tokens":5}`: 5,
		`{"messages":[{"content":" no limit"}]}`:                                               0,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/chat/completions", strings.NewReader(body))
		kit.Must(t, err)
		response, err := server.Client().Do(request)
		kit.Must(t, err)
		reply, err := io.ReadAll(response.Body)
		kit.Must(t, err)
		kit.Must(t, response.Body.Close())
		kit.Equal(t, "tokens for "+body, strings.Count(string(reply), tokenEvent), tokens)
	}
	served, mostOpen := b.counts()
	kit.Equal(t, "served", served, work{2, 5, 7})
	kit.Equal(t, "most open", mostOpen, 1)
}

func TestCheckRefusesWorkThatWasNotDone(t *testing.T) {
	j := uniformJob(2, 10, 100, 8)
	whole := j.total.plus(j.first)
	kit.Must(t, warmgate.check(j, whole, j.total, 2))
	kit.Must(t, guidellm.check(j, j.total, work{8, 800, 64}, 2))
	for name, err := range map[string]error{
		"a lost request":   warmgate.check(j, whole, work{9, 900, 72}, 2),
		"an early end":     guidellm.check(j, j.total, work{7, 700, 56}, 2),
		"short prompts":    guidellm.check(j, work{10, 900, 80}, work{10, 900, 80}, 2),
		"short answers":    guidellm.check(j, work{10, 1000, 79}, work{10, 1000, 79}, 2),
		"a false report":   warmgate.check(j, j.total, j.total, 2),
		"too many at once": warmgate.check(j, whole, j.total, 3),
	} {
		if err == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestTraceHoldsItsJob(t *testing.T) {
	trace, j := makeTrace(500)
	var total work
	for r, err := range workload.ReadMooncake(bytes.NewReader(trace)) {
		kit.Must(t, err)
		total = total.plus(work{1, r.Input, r.Output})
	}
	kit.Equal(t, "requests", total.requests, 500)
	kit.Equal(t, "work", total, j.total)
}

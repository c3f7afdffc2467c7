package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/warmgate/warmgate/bench/internal/load"
)

func TestAPeerThatFellBackIsNotMeasured(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "lookups_total{result=\"hit\"} 5\nlookups_total{result=\"miss\"} 90\n")
	}))
	defer server.Close()
	confirm := countsTurns(0.5, "lookups_total", `result="hit"`)
	for turns, ok := range map[int64]bool{10: true, 11: false} {
		run := &trial{config: proxyConfig{admin: server.Listener.Addr().String()}, client: new(load.Client), probed: turns}
		if err := confirm(t.Context(), run); (err == nil) != ok {
			t.Errorf("5 hits in %d turns: error %v", turns, err)
		}
	}
}

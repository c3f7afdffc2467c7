package engine

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func TestSGLangsPrioritiesFollowItsSettings(t *testing.T) {
	for info, want := range map[string]inference.PriorityScale{
		`{}`: {},
		`{"schedule_low_priority_values_first":false,"default_priority_value":null}`: {Step: 1, UnsetGoesLast: true},
		`{"schedule_low_priority_values_first":true,"default_priority_value":10}`:    {Step: -1, Default: 10},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, info) }))
		t.Cleanup(server.Close)
		if got := (Client{Root: server.URL, Transport: server.Client().Transport}).About(t.Context(), inference.SGLang).Priorities; got != want {
			t.Errorf("%s gives %+v, want %+v", info, got, want)
		}
	}
}

package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestStreamsAndWholeRepliesShareAConnection(t *testing.T) {
	pieces := []string{"a", strings.Repeat("b", 4088), strings.Repeat("c", 4089), strings.Repeat("d", 100_000), "[DONE]"}
	engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.RawQuery {
		case "whole":
			_, _ = io.WriteString(w, finishedChoice)
		case "empty":
			w.WriteHeader(http.StatusBadRequest)
			_ = http.NewResponseController(w).Flush()
		default:
			for _, piece := range pieces {
				kit.Event(w, piece)
			}
		}
	})
	router := kit.StartReady(t, kit.Config(t, engine.URL))
	want := map[string]string{"whole": finishedChoice, "stream": "data: " + strings.Join(pieces, "\n\ndata: ") + "\n\n"}
	order, requests := []string{"stream", "whole", "empty", "stream", "stream"}, ""
	for i, kind := range order {
		last := ""
		if i == len(order)-1 {
			last = "Connection: close\r\n"
		}
		requests += fmt.Sprintf("POST %s?%s HTTP/1.1\r\nHost: a\r\n%sContent-Length: %d\r\n\r\n%s", kit.ChatPath, kind, last, len(kit.Chat), kit.Chat)
	}
	conn := router.Raw(requests)
	for _, kind := range order {
		reply := conn.Reply()
		kit.Must(t, reply.Err)
		kit.Equal(t, kind, reply.Body, want[kind])
	}
	rest, err := io.ReadAll(conn.In)
	kit.Must(t, err)
	kit.Equal(t, "after the last reply", string(rest), "")
}

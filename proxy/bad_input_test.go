package proxy_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestLargeImageArrivesIntactAndOneByteMoreIsRefused(t *testing.T) {
	image := make([]byte, 15<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(image)
	body := `{"model":"sim-model","messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,` +
		base64.StdEncoding.EncodeToString(image) + `"}}]}]}`
	router, engine := mockRouter(t, nil, func(cfg *config.Config) { cfg.MaxBody = int64(len(body)) })
	router.Post(kit.ChatPath, body).OK(t)
	kit.Equal(t, "the image is intact", engine.Last().Body == body, true)

	// Like Python's clients, these write the whole body before they read.
	router.Raw(rawPost(body+" ")).Reply().Refused(t, http.StatusRequestEntityTooLarge, "body_too_large")
	router.Raw(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s \r\n0\r\n\r\n", kit.ChatPath, len(body)+1, body)).
		Reply().Refused(t, http.StatusRequestEntityTooLarge, "body_too_large")
	kit.Equal(t, "requests at the engine", len(engine.Received()), 1)
	router.WaitIdle()
}

func TestBadRequestsAreNamedAndReachNoEngine(t *testing.T) {
	router, engine := mockRouter(t, nil)
	for _, c := range []struct {
		request string
		status  int
		code    string
	}{
		{rawPost(""), 400, "invalid_json"},
		{rawPost(`{"model":"sim-model",`), 400, "invalid_json"},
		{rawPost(`["model"]`), 400, "invalid_json"},
		{rawPost(`{"a":` + strings.Repeat("[", 16<<20)), 400, "json_too_deep"},
		{rawPost(`{"model":"sim-model","mod\u0065l":"other"}`), 400, "duplicate_key"},
		{rawPost(`{"model":7}`), 400, "invalid_type"},
		{rawPost(`{"model":"other"}`), 404, "model_not_found"},
		{rawPost(kit.Chat, "Content-Encoding: compress"), 415, "unsupported_media_type"},
		{rawPost(kit.Chat, "Cookie: "+strings.Repeat("x", 65<<10)), 431, "headers_too_large"},
		{rawPost(kit.Chat, "Content-Length: 1"), 400, "invalid_http"},
		{rawPost(kit.Chat, ":length: 1"), 400, "invalid_http"},
		{"POST /v1/completions HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", 400, "invalid_http"},
		{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, "invalid_http"},
	} {
		before := router.Metric("warmgate_errors_total", `cause="`+c.code+`"`)
		router.Raw(c.request).Reply().Refused(t, c.status, c.code)
		kit.Equal(t, c.code+" counted", router.Metric("warmgate_errors_total", `cause="`+c.code+`"`), before+1)
	}
	kit.Equal(t, "requests at the engine", len(engine.Received()), 0)
	router.Post(kit.ChatPath, kit.Chat, "Cookie: "+strings.Repeat("x", 60<<10)).OK(t)
	router.WaitIdle()
}

func TestSlowUploadsTimeOut(t *testing.T) {
	router, _ := mockRouter(t, nil, func(cfg *config.Config) { cfg.UploadTimeout = 200 * time.Millisecond })
	request := rawPost(strings.Repeat(" ", 1<<20))
	head, body, trickle := router.Raw(request[:30]), router.Raw(request[:200]), router.Raw(request[:200])
	var feeder sync.WaitGroup
	feeder.Go(func() {
		for range time.Tick(10 * time.Millisecond) {
			if _, err := trickle.Write([]byte{' '}); err != nil {
				return
			}
		}
	})
	for _, conn := range []kit.RawConn{head, body, trickle} {
		conn.Reply().Refused(t, http.StatusRequestTimeout, "upload_timeout")
		kit.Must(t, conn.Close())
	}
	feeder.Wait()
	router.WaitIdle()
}

func TestContentLengthAloneReservesLittle(t *testing.T) {
	router, _ := mockRouter(t, nil, func(cfg *config.Config) { cfg.MaxBuffered, cfg.UploadTimeout = cfg.MaxBody, time.Hour })
	for range 100 {
		router.Raw("POST /v1/completions HTTP/1.1\r\nHost: x\r\nContent-Length: 60000000\r\n\r\n")
	}
	router.WaitMetric(100*128<<10, "warmgate_buffered_bytes")
	router.Post(kit.ChatPath, kit.Chat).OK(t)
}

func TestBufferedBytesAreCappedAndFreedAtTheFirstByte(t *testing.T) {
	firstByte, finish := make(chan struct{}), make(chan struct{})
	router, engine := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		<-firstByte
		kit.Event(w, kit.LastEvent)
		<-finish
	}, func(cfg *config.Config) { cfg.MaxBody, cfg.MaxBuffered = 3<<20, 4<<20 })
	large := kit.Chat + strings.Repeat(" ", 3<<20-len(kit.Chat))
	first := router.Go(t.Context(), kit.ChatPath, large)
	kit.Eventually(t, "the engine has it", func() bool { return len(engine.Received()) == 1 })
	router.Raw(rawPost(large)).Reply().Refused(t, http.StatusServiceUnavailable, "buffer_full")

	close(firstByte)
	router.WaitMetric(0, "warmgate_buffered_bytes")
	kit.Equal(t, "in flight", router.Replica("a").InFlight, 1)
	close(finish)
	(<-first).OK(t)
}

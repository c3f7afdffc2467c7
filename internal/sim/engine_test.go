package sim

import (
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestADisconnectCancelsTheRequest(t *testing.T) {
	c := start(t, Config{DecodeStep: never, MaxBatch: 2, MaxQueue: 1})
	var hangUps []func()
	for i, stream := range []string{"true", "false", "false"} {
		_, hangUp := c.begin(http.MethodPost, chatPath, `{`+hello+`,"stream":`+stream+`}`)
		hangUps = append(hangUps, hangUp)
		c.await(func(s Stats) bool { return s.Running == min(i+1, 2) && s.Running+s.Waiting == i+1 })
	}
	c.post(chatPath, `{%s,"stream":true}`, hello).expect(t, http.StatusServiceUnavailable)

	for _, hangUp := range hangUps {
		hangUp()
	}
	c.await(func(s Stats) bool { return s.Aborted == 3 })
	s := c.Stats()
	equal(t, "requests", s.Requests, 4)
	equal(t, "all else", s.Finished+s.Running+s.Waiting+s.UsedBlocks, 0)
}

func TestCloseIsAKillAndStartARestart(t *testing.T) {
	c := start(t, Config{DecodeStep: never, BlockSize: 1})
	streaming, _ := c.begin(http.MethodPost, chatPath, `{`+hello+`,"stream":true}`)
	c.post("/v1/responses", `{"input":"hi","background":true}`).expect(t, http.StatusOK)
	c.await(func(s Stats) bool { return s.GeneratedTokens == 2 })
	c.SetFaults(Faults{Stall: true})
	stalled, _ := c.begin(http.MethodPost, chatPath, `{`+hello+`}`)
	c.await(func(s Stats) bool { return s.Stalled == 1 })

	equal(t, "Close", c.Close(), nil)
	if (<-streaming).err == nil || (<-stalled).err == nil {
		t.Error("a request ended cleanly")
	}
	goleak.VerifyNone(t)
	startAt(t, c.Addr(), Config{Instant: true, BlockSize: 1}).post(chatPath, `{%s}`, hello).expect(t, http.StatusOK, cachedField, "0")
}

func TestIdleConnectionsAreClosed(t *testing.T) {
	c := start(t, Config{KeepAlive: time.Millisecond})
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", c.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	equal(t, "deadline", conn.SetDeadline(time.Now().Add(30*time.Second)), nil)
	_, err = io.WriteString(conn, "GET /health HTTP/1.1\r\nHost: sim\r\n\r\n")
	equal(t, "write", err, nil)
	if data, err := io.ReadAll(conn); err != nil || !strings.HasPrefix(string(data), "HTTP/1.1 200") {
		t.Errorf("read %q and %v, want a reply and a close", data, err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, cfg := range map[string]Config{
		`engine "tgi"`:       {Engine: "tgi"},
		`"a" is empty or`:    {Models: []string{"a"}, Adapters: []string{"a"}},
		`role "both"`:        {Role: "both"},
		"block size -1":      {BlockSize: -1},
		"ranks 65":           {Ranks: 65},
		`event form "xml"`:   {EventForm: "xml"},
		"prefill rate NaN":   {PrefillRate: math.NaN()},
		"decode step -1s":    {DecodeStep: -time.Second},
		"cache of 64 tokens": {Blocks: 4, MaxModelLen: 65},
	} {
		if _, err := Start("127.0.0.1:0", cfg); !errors.Is(err, ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

package testkit

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// The route and the bodies that most tests use.
const (
	ChatPath   = "/v1/chat/completions"
	Chat       = `{"model":"sim-model","max_tokens":4,"messages":[{"role":"user","content":"Hello"}]}`
	ChatStream = `{"model":"sim-model","max_tokens":8,"stream":true,"messages":[{"role":"user","content":"Hello"}]}`
)

// Reply is a reply read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	Err    error // of sending, or of reading the body
}

// Replica names the replica that answered.
func (r Reply) Replica() string { return r.Header.Get("X-Warmgate-Replica") }

// OK fails the test unless r is a whole 200.
func (r Reply) OK(t testing.TB) Reply {
	t.Helper()
	if r.Status != http.StatusOK || r.Err != nil {
		t.Fatalf("got %d, error %v: %.500s", r.Status, r.Err, r.Body)
	}
	return r
}

// Refused fails the test unless r is an OpenAI-shaped error with that status and code.
func (r Reply) Refused(t testing.TB, status int, code string) Reply {
	t.Helper()
	var body struct {
		Error struct{ Message, Type, Code string }
	}
	err := json.Unmarshal([]byte(r.Body), &body)
	if err != nil || r.Status != status || body.Error.Code != code || body.Error.Message == "" || body.Error.Type == "" {
		t.Fatalf("got %d %.500s (error %v), want %d %s", r.Status, r.Body, r.Err, status, code)
	}
	if (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) && r.Header.Get("Retry-After") == "" {
		t.Fatalf("%d has no Retry-After", status)
	}
	return r
}

// Post sends JSON to the front door. Headers are "Name: value".
func (r *Router) Post(path, body string, headers ...string) Reply {
	return r.Do(r.t.Context(), http.MethodPost, r.URL+path, body, headers...)
}

// Get asks the front door.
func (r *Router) Get(path string, headers ...string) Reply {
	return r.Do(r.t.Context(), http.MethodGet, r.URL+path, "", headers...)
}

// Admin calls the admin listener, with the token.
func (r *Router) Admin(method, path, body string) Reply {
	return r.Do(r.t.Context(), method, "http://"+r.AdminAddr()+path, body, "Authorization: Bearer "+AdminToken)
}

// Go is Post on another goroutine.
func (r *Router) Go(ctx context.Context, path, body string, headers ...string) <-chan Reply {
	done := make(chan Reply, 1)
	go func() { done <- r.Do(ctx, http.MethodPost, r.URL+path, body, headers...) }()
	return done
}

// Do sends any request.
func (r *Router) Do(ctx context.Context, method, url, body string, headers ...string) Reply {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Reply{Err: err}
	}
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return read(r.Client.Do(request))
}

func read(reply *http.Response, err error) Reply {
	if err != nil {
		return Reply{Err: err}
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return Reply{Status: reply.StatusCode, Header: reply.Header, Body: string(body), Err: err}
}

// RawConn is a connection to the front door that sends exactly what it is told to.
type RawConn struct {
	net.Conn
	In *bufio.Reader
}

// Raw connects and writes text.
func (r *Router) Raw(text string) RawConn {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.Addr())
	Must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	Must(r.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	Must(r.t, err)
	return RawConn{conn, bufio.NewReader(conn)}
}

// Reply reads the next reply.
func (c RawConn) Reply() Reply { return read(http.ReadResponse(c.In, nil)) }

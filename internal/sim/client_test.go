package sim

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	chatPath        = "/v1/chat/completions"
	completionsPath = "/v1/completions"
	hello           = `"messages":[{"role":"user","content":"hello"}]`
	never           = time.Hour // as a DecodeStep, it holds every sequence after its first token
)

// client talks to an engine of its own, over a real socket.
type client struct {
	*Engine

	t      *testing.T
	http   *http.Client
	header http.Header
}

func start(t *testing.T, cfg Config) *client { return startAt(t, "127.0.0.1:0", cfg) }

func startAt(t *testing.T, addr string, cfg Config) *client {
	t.Helper()
	e, err := Start(addr, cfg)
	if err != nil {
		t.Fatal(err)
	}
	c := &client{e, t, &http.Client{Transport: &http.Transport{}}, http.Header{"Content-Type": {"application/json"}}}
	t.Cleanup(func() {
		c.http.CloseIdleConnections()
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

type reply struct {
	status int
	header http.Header
	body   string
	err    error // of the transport, at any stage
}

func (c *client) open(ctx context.Context, method, path, body string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL()+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = c.header
	return c.http.Do(req)
}

func (c *client) do(ctx context.Context, method, path, body string) reply {
	resp, err := c.open(ctx, method, path, body)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, string(data), err}
}

func (c *client) get(path string) reply { return c.do(c.t.Context(), http.MethodGet, path, "") }

func (c *client) post(path, format string, args ...any) reply {
	return c.do(c.t.Context(), http.MethodPost, path, fmt.Sprintf(format, args...))
}

// begin sends a request and returns at once. Calling hangUp closes its connection.
func (c *client) begin(method, path, body string) (done <-chan reply, hangUp func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	replies := make(chan reply, 1)
	go func() { replies <- c.do(ctx, method, path, body) }()
	return replies, cancel
}

// await polls until the engine's stats satisfy reached.
func (c *client) await(reached func(Stats) bool) {
	c.t.Helper()
	c.eventually(func() bool { return reached(c.Stats()) })
}

func (c *client) eventually(reached func() bool) {
	c.t.Helper()
	poll, giveUp := time.Tick(time.Millisecond), time.After(time.Minute)
	for !reached() {
		select {
		case <-poll:
		case <-giveUp:
			c.t.Fatalf("gave up waiting at %+v", c.Stats())
		}
	}
}

func (r reply) field(path string) string { return gjson.Get(r.body, path).String() }

// expect checks the status, then pairs of a JSON path and its value.
func (r reply) expect(t *testing.T, status int, fields ...string) reply {
	t.Helper()
	if r.err != nil || r.status != status {
		t.Fatalf("got status %d and error %v, want %d: %s", r.status, r.err, status, r.body)
	}
	equal(t, Header, r.header.Get(Header), "true")
	for i := 0; i < len(fields); i += 2 {
		if got := r.field(fields[i]); got != fields[i+1] {
			t.Errorf("%s = %q, want %q in %s", fields[i], got, fields[i+1], r.body)
		}
	}
	return r
}

// events returns the data of each server-sent event.
func (r reply) events() []string {
	var events []string
	for lines := bufio.NewScanner(strings.NewReader(r.body)); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			events = append(events, data)
		}
	}
	return events
}

// joined concatenates one field of every event.
func (r reply) joined(path string) string {
	var text strings.Builder
	for _, event := range r.events() {
		text.WriteString(gjson.Get(event, path).String())
	}
	return text.String()
}

func equal[T comparable](t *testing.T, name string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", name, got, want)
	}
}

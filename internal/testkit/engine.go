package testkit

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
)

// Sim starts a simulated engine, which never waits unless cfg has a DecodeStep. It stops when the test ends.
func Sim(t testing.TB, cfg sim.Config) *sim.Engine { return SimAt(t, "127.0.0.1:0", cfg) }

// SimAt is Sim at a given address.
func SimAt(t testing.TB, addr string, cfg sim.Config) *sim.Engine {
	t.Helper()
	cfg.Instant = cfg.DecodeStep == 0
	engine, err := sim.Start(addr, cfg)
	Must(t, err)
	t.Cleanup(func() { _ = engine.Close() })
	return engine
}

// UnusedAddr returns an address where nothing listens.
func UnusedAddr(t testing.TB) string {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer ln.Close()
	return ln.Addr().String()
}

// Received is a request as a Mock got it.
type Received struct {
	Target string
	Header http.Header
	Body   string
}

// Mock is an engine that is healthy, lists the simulator's model, and answers all else as the test says.
type Mock struct {
	*httptest.Server
	mu       sync.Mutex
	received []Received
}

// Answer is the least that is a whole unstreamed answer in all four APIs, and LastEvent the least that ends a generic
// server's chat or completion stream.
const (
	Answer    = `{"choices":[{"finish_reason":"stop"}],"stop_reason":"end_turn","status":"completed"}`
	LastEvent = `{"choices":[{"finish_reason":"stop"}]}`
)

// settingsRoutes end the paths on which the router asks an engine about itself, at times of its own.
var settingsRoutes = []string{"props", "server_info", "get_server_info", "model_info", "loads", "version"}

// NewMock starts a Mock. A nil handler answers a POST with Answer, and all else with {}.
func NewMock(t testing.TB, handler http.HandlerFunc) *Mock {
	m := UnstartedMock(t, handler)
	m.Start()
	return m
}

// UnstartedMock is NewMock for a test that changes the server first.
func UnstartedMock(t testing.TB, handler http.HandlerFunc) *Mock {
	m := &Mock{}
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/health"):
		case strings.HasSuffix(r.URL.Path, "/v1/models"):
			_, _ = io.WriteString(w, `{"data":[{"id":"`+sim.DefaultModel+`"}]}`)
		case slices.Contains([]string{"metrics", "is_sleeping", "weight_info", "model_info"}, path.Base(r.URL.Path)):
			w.WriteHeader(http.StatusNotFound) // The router asks for these at times of its own.
		default:
			body, _ := io.ReadAll(r.Body)
			m.mu.Lock()
			if !slices.Contains(settingsRoutes, path.Base(r.URL.Path)) {
				m.received = append(m.received, Received{r.RequestURI, r.Header, string(body)})
			}
			m.mu.Unlock()
			switch {
			case handler != nil:
				handler(w, r)
			case r.Method == http.MethodPost:
				_, _ = io.WriteString(w, Answer)
			default:
				_, _ = io.WriteString(w, "{}")
			}
		}
	}))
	t.Cleanup(func() {
		m.CloseClientConnections()
		m.Close()
	})
	return m
}

// Received lists the requests so far, health checks and readings of settings apart.
func (m *Mock) Received() []Received {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clip(m.received)
}

// Last returns the latest request.
func (m *Mock) Last() Received {
	all := m.Received()
	return all[len(all)-1]
}

// Event sends one server-sent event at once.
func Event(w http.ResponseWriter, data string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, "data: "+data+"\n\n")
	_ = http.NewResponseController(w).Flush()
}

// Hijack writes raw to the connection and closes it.
func Hijack(w http.ResponseWriter, raw string) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_, _ = io.WriteString(conn, raw)
		_ = conn.Close()
	}
}

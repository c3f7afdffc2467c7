package qualify

import (
	"bytes"
	"context"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warmgate/warmgate/probes/internal/client"
)

// fault is a proxy's misbehaviour. It passes a request on by calling next.
type fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// inject returns the address of a proxy with that fault, or addr itself if there is none.
func inject(t *testing.T, addr string, f fault) string {
	if f == nil {
		return addr
	}
	server := httptest.NewServer(f.before(addr))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (f fault) before(addr string) http.Handler {
	next := relay(addr)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f(w, r, next) })
}

// relay is a faithful proxy: it passes hang-ups on, both ways.
func relay(addr string) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
	proxy.Transport, proxy.FlushInterval = &http.Transport{DisableKeepAlives: true, DisableCompression: true}, -1
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The server closes a body once the reply begins, which would race with the transport's last read.
		body, _ := io.ReadAll(r.Body)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		proxy.ServeHTTP(w, r)
	})
}

func (f fault) when(applies func(*http.Request) bool) fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if applies(r) {
			f(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// during limits f to one phase or, with none, to the probe's own requests.
func (f fault) during(p phase) fault {
	return f.when(func(r *http.Request) bool {
		id := r.Header.Get(client.IDHeader)
		return id != "" && strings.HasSuffix(id, string(p))
	})
}

const anyPhase phase = ""

func (f fault) at(path string) fault {
	return f.when(func(r *http.Request) bool { return r.URL.Path == path })
}

func answering(status int) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, "injected", status) }
}

func editingRequests(pattern, replacement string) fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(regexp.MustCompile(pattern).ReplaceAll(body, []byte(replacement))))
		next.ServeHTTP(w, r)
	}
}

// editingReplies also gives a broken reply a clean end.
func editingReplies(pattern, replacement string) fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		broke(next, reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(reply.Code)
		_, _ = w.Write(regexp.MustCompile(pattern).ReplaceAll(reply.Body.Bytes(), []byte(replacement)))
	}
}

func broke(next http.Handler, w http.ResponseWriter, r *http.Request) (aborted bool) {
	defer func() { aborted = recover() != nil }()
	next.ServeHTTP(w, r)
	return false
}

// divertingTo sends requests to another worker's recorder.
func (h *harness) divertingTo(worker string) fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		relay(h.recorders[worker]).ServeHTTP(w, r)
	}
}

// stayingDown never gets over its first broken request.
func stayingDown() fault {
	var down atomic.Bool
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if down.Load() || broke(next, w, r) {
			down.Store(true)
			panic(http.ErrAbortHandler)
		}
	}
}

// hidingHangUps reads each reply to its end, or to that of ctx, whether or not anybody listens.
func hidingHangUps(ctx context.Context) fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(deafWriter{w}, r.WithContext(ctx))
	}
}

type deafWriter struct{ http.ResponseWriter }

func (w deafWriter) Write(p []byte) (int, error) {
	_, _ = w.ResponseWriter.Write(p)
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	return len(p), nil
}

// servingOthers has somebody else's chat answered before each request.
func servingOthers(body string) fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		serveChat(next, body)
		next.ServeHTTP(w, r)
	}
}

func serveChat(engine http.Handler, body string) (status int) {
	request, reply := httptest.NewRequest(http.MethodPost, client.ChatPath, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	engine.ServeHTTP(reply, request)
	return reply.Code
}

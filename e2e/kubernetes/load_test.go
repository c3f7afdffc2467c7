//go:build e2e && linux

package kubernetes

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// An answer is a chat that a router has begun to answer.
type answer struct {
	began            time.Time
	replica, prefill string
	ended            chan struct{}
	err              error // why it was not whole, once it has ended
}

// startChat returns once the router has begun to answer. It never retries.
func startChat(router endpoint, model string, tokens int, stream bool) (*answer, error) {
	a := &answer{began: time.Now(), ended: make(chan struct{})}
	chat := object{"model": model, "max_tokens": tokens, "stream": stream, "messages": []object{{"role": "user", "content": rand.Text()}}}
	if stream {
		chat["stream_options"] = object{"include_usage": true}
	}
	response, err := podAPI(router.ip, router.firstPort, clientKey).open(http.MethodPost, kit.ChatPath, chat) //nolint:bodyclose // The goroutine closes it.
	if err != nil {
		return nil, err
	}
	a.replica, a.prefill = podOf(response.Header.Get("X-Warmgate-Replica")), podOf(response.Header.Get("X-Warmgate-Prefill"))
	go func() {
		defer close(a.ended)
		body, err := io.ReadAll(response.Body)
		a.err = errors.Join(err, response.Body.Close(), checkWhole(string(body), tokens, stream))
	}()
	return a, nil
}

func checkWhole(body string, tokens int, stream bool) error {
	last, done := body, true
	if stream {
		last, done = strings.CutSuffix(body, "data: [DONE]\n\n")
		last = last[max(0, strings.LastIndex(last, "data: ")):]
	}
	if !done || gjson.Get(strings.TrimPrefix(last, "data: "), "usage.completion_tokens").Int() != int64(tokens) {
		return fmt.Errorf("not a whole answer of %d tokens: ...%s", tokens, body[max(0, len(body)-500):])
	}
	return nil
}

func (a *answer) isOpen() bool {
	select {
	case <-a.ended:
		return false
	default:
		return true
	}
}

func (a *answer) wait() error {
	<-a.ended
	return a.err
}

// A load is steady chats for both models, streamed and not, over the ready endpoints of the routers' Service.
// Any failure fails the test.
type load struct {
	mu       sync.Mutex
	routers  []endpoint
	fewest   int // routers that were ever ready at once
	sent     int
	answered []*answer
}

func startLoad(t *testing.T, a api) *load {
	t.Helper()
	routers, err := a.endpoints(routerNamespace, releaseName)
	kit.Must(t, err)
	l := &load{routers: routers, fewest: len(routers)}
	t.Cleanup(func() { t.Logf("%d of %d requests were answered whole", len(l.answered), l.sent) })
	repeat(t, 250*time.Millisecond, func() {
		// Like kube-proxy, it keeps its last list while the API server is away.
		if routers, err := a.endpoints(routerNamespace, releaseName); err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.routers, l.fewest = routers, min(l.fewest, len(routers))
		}
	})
	var failures atomic.Int64
	for _, model := range []string{wholeModel, splitModel} {
		for _, stream := range []bool{true, true, true, false} {
			repeat(t, 100*time.Millisecond, func() {
				if err := l.chat(model, stream); err != nil && failures.Add(1) <= 10 {
					t.Errorf("a request for %s failed: %v", model, err)
				}
			})
		}
	}
	return l
}

func (l *load) chat(model string, stream bool) error {
	l.mu.Lock()
	l.sent++
	routers, turn := l.routers, l.sent
	l.mu.Unlock()
	if len(routers) == 0 {
		return errors.New("no router is ready")
	}
	a, err := startChat(routers[turn%len(routers)], model, 30, stream)
	if err != nil {
		return err
	}
	if err := a.wait(); err != nil {
		return err
	}
	if model == splitModel && a.prefill == "" {
		return fmt.Errorf("%s had to prefill for itself", a.replica)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answered = append(l.answered, a)
	return nil
}

// servedBy returns the replicas and prefills of the next 100 requests, sorted.
func (l *load) servedBy(t *testing.T) (names []string) {
	t.Helper()
	since := time.Now()
	await(t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		recent := slices.DeleteFunc(slices.Clone(l.answered), func(a *answer) bool { return a.began.Before(since) })
		if len(recent) < 100 {
			return fmt.Errorf("only %d answers", len(recent))
		}
		for _, a := range recent {
			names = append(names, a.replica, a.prefill)
		}
		return nil
	})
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

func (l *load) fewestRouters() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fewest
}

// outlasts reports whether the router stops listening while the answer is open.
func (a *answer) outlasts(router api) bool {
	for tick := time.Tick(100 * time.Millisecond); a.isOpen(); <-tick {
		if errors.Is(router.get("/healthz", nil), syscall.ECONNREFUSED) {
			return a.isOpen()
		}
	}
	return false
}

package proxy_test

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/proxy"
	"github.com/warmgate/warmgate/proxy/upstream"
	"github.com/warmgate/warmgate/routing"
)

// panicOnce is a policy that panics the first time that it is asked.
type panicOnce struct{ asked atomic.Bool }

func (p *panicOnce) Pick([]routing.Candidate) int {
	if !p.asked.Swap(true) {
		panic("planted")
	}
	return 0
}

// The server is built from public packages alone, as another module would build it.
func TestPanicWhileRoutingIsOne500(t *testing.T) {
	engine, err := url.Parse(kit.NewMock(t, nil).URL)
	kit.Must(t, err)
	origin := upstream.NewOrigin(engine, "", nil)
	defer origin.Pool.Close()
	router := routing.New(routing.Options{
		Settings: routing.Settings{Routing: routing.ByPrefix}, NewPolicy: func() routing.Policy { return new(panicOnce) },
	})
	replica := router.NewReplica("a", engine.String())
	replica.Transport = origin
	router.SetEndpoints([]routing.Endpoint{{Replica: replica, Models: []routing.Model{{ID: sim.DefaultModel}}}})

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	kit.Must(t, err)
	server := proxy.New(proxy.Options{Router: router, Settings: proxy.DefaultSettings()})
	go func() { _ = server.Serve(listener) }()
	defer server.Shutdown(context.Background())

	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for _, want := range []int{http.StatusInternalServerError, http.StatusOK, http.StatusOK} {
		reply, err := client.Post("http://"+listener.Addr().String()+kit.ChatPath, "application/json", strings.NewReader(kit.Chat))
		kit.Must(t, err)
		kit.Must(t, reply.Body.Close())
		kit.Equal(t, "status", reply.StatusCode, want)
	}
}

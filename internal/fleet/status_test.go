package fleet_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestAReadyReplicaIsAvoidedAfterItRefuses(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	router := kit.StartReady(t, kit.Config(t, engine.URL()))
	kit.Equal(t, "avoided at first", router.Replica("a").Avoided, false)
	engine.SetFaults(sim.Faults{Status: http.StatusServiceUnavailable})
	kit.Eventually(t, "it is avoided", func() bool {
		router.Post(kit.ChatPath, kit.Chat)
		return strings.Contains(router.Admin(http.MethodGet, "/api/v1/status", "").Body, `"avoided":true`)
	})
	kit.Equal(t, "state", router.Replica("a").State, fleet.Ready)
	kit.Eventually(t, "that passes with no traffic", func() bool { return !router.Replica("a").Avoided })
}

func TestSinceFollowsHealthAndNotDrains(t *testing.T) {
	engine := kit.NewMock(t, nil)
	router := kit.StartReady(t, kit.Config(t, engine.URL))
	ready := router.Replica("a").Since
	router.Admin(http.MethodPost, "/api/v1/replicas/a/drain", "").OK(t)
	kit.Equal(t, "since, after the drain", router.Replica("a").Since, ready)
	engine.Close()
	kit.Eventually(t, "the ejection moves it", func() bool { return router.Replica("a").Since.After(ready) })
}

func TestViaChangesOnlyTheAddressDialled(t *testing.T) {
	named, dialled := kit.NewMock(t, nil), kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write([]byte(r.Host)) })
	named.Close()
	cfg := kit.Config(t, named.URL)
	cfg.Backends[0].Via = dialled.Listener.Addr().String()
	router := kit.StartReady(t, cfg)
	kit.Equal(t, "host", "http://"+router.Post("/v1/embeddings", kit.Chat).OK(t).Body, named.URL)
	kit.Equal(t, "URL", router.Replica("a").URL, named.URL)
}

func TestUnloadedAdaptersMakeRoomInTheMetrics(t *testing.T) {
	const adapters = 300 // more than the model label takes
	var swapped atomic.Bool
	engine := kit.UnstartedMock(t, nil)
	engine.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"base"}`)
		if swapped.Load() {
			fmt.Fprint(w, `,{"id":"new"}`)
		} else {
			for i := range adapters {
				fmt.Fprintf(w, `,{"id":"%d"}`, i)
			}
		}
		fmt.Fprint(w, `]}`)
	})
	engine.Start()
	router := kit.StartReady(t, kit.Config(t, engine.URL))
	for i := range adapters {
		router.Post("/v1/embeddings", fmt.Sprintf(`{"model":"%d"}`, i)).OK(t)
	}
	swapped.Store(true)
	kit.Eventually(t, "the new one is counted by name", func() bool {
		router.Post("/v1/embeddings", `{"model":"new"}`)
		return router.Metric("warmgate_requests_total", `model="new"`) > 0
	})
}

package cluster_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func client(t *testing.T, r *router) *admin.Client {
	client, err := admin.NewClient(r.AdminAddr(), kit.AdminToken)
	kit.Must(t, err)
	return client
}

func drain(t *testing.T, r *router, name string, draining bool) error {
	_, err := client(t, r).Drain(t.Context(), name, draining)
	return err
}

func add(t *testing.T, r *router, spec string) {
	t.Helper()
	kit.Equal(t, "adding "+spec, r.Admin(http.MethodPost, "/api/v1/replicas", `{"backend":"`+spec+`"}`).Status, http.StatusCreated)
}

func TestEditsReachPeersAndOutliveTheirAuthor(t *testing.T) {
	c := newRouters(t, "rr", 2, sim.Config{}).start(2)
	author, peer := c.all[0], c.all[1]
	add(t, author, kit.Sim(t, sim.Config{}).URL()+",name=extra,weight=3")
	kit.Must(t, drain(t, author, "a", true))
	peer.WaitState("extra", fleet.Ready)
	peer.WaitState("a", fleet.Draining)
	kit.Equal(t, "weight", peer.Replica("extra").Weight, 3)

	c.stop(author)
	cfg := c.config
	cfg.Join = []string{peer.address}
	newcomer := kit.Start(t, cfg)
	kit.Equal(t, "as soon as it serves", newcomer.Replica("a").State, fleet.Draining)
	newcomer.WaitState("extra", fleet.Ready)

	for _, name := range []string{"extra", "b"} {
		newcomer.Admin(http.MethodDelete, "/api/v1/replicas/"+name, "").OK(t)
		peer.WaitState(name, "")
	}
}

func TestEditsOnBothSidesOfAPartitionConverge(t *testing.T) {
	c := newRouters(t, "rr", 2, sim.Config{}).start(2)
	left, right, extra := c.all[0], c.all[1], kit.Sim(t, sim.Config{}).URL()
	c.cutOff(right)
	add(t, left, extra+",name=early")
	add(t, right, extra+",name=late")
	kit.Must(t, drain(t, left, "a", true))
	kit.Must(t, drain(t, left, "b", true))
	kit.Must(t, drain(t, right, "a", false)) // It changes nothing there, but is the operator's latest edit.
	c.heal()
	for _, r := range c.all {
		r.WaitState("early", "")
		r.WaitState("late", fleet.Ready)
		r.WaitState("a", fleet.Ready)
		r.WaitState("b", fleet.Draining)
	}
}

func TestDrainWaitsForEveryRouter(t *testing.T) {
	c := newRouters(t, "rr", 1, sim.Config{}).start(2)
	asked, busy := c.all[0], c.all[1]
	c.engines[0].SetFaults(sim.Faults{Stall: true})
	c.cutOff(busy)
	reply := busy.Go(t.Context(), kit.ChatPath, kit.ChatStream)
	kit.Eventually(t, "the engine has it", func() bool { return c.engines[0].Stats().Stalled == 1 })

	kit.Must(t, drain(t, asked, "a", true))
	end, err := client(t, asked).WaitIdle(t.Context(), "a", func(d admin.Draining) {
		if d.Unconfirmed != nil {
			c.cut.Clear()
		} else {
			c.engines[0].SetFaults(sim.Faults{})
		}
	})
	kit.Must(t, err)
	kit.Equal(t, "finished by then", c.engines[0].Stats().Finished, 1)
	kit.Equal(t, "lost", len(end.Lost), 0)
	(<-reply).OK(t)
	busy.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusServiceUnavailable, "no_ready_replica")

	c.cutOff(busy)
	c.waitCount(asked, cluster.Lost, 1)
	end, err = client(t, asked).WaitIdle(t.Context(), "a", func(admin.Draining) {})
	kit.Must(t, err)
	kit.Equal(t, "lost", len(end.Lost), 1)
}

func TestRemovedReplicaStaysWhileAPeerUsesIt(t *testing.T) {
	c := newRouters(t, "rr", 1, sim.Config{}).start(2)
	idle, busy := c.all[0], c.all[1]
	c.engines[0].SetFaults(sim.Faults{Stall: true})
	release := c.hold(busy, 1)
	c.waitPeerLoad(idle, "a", 1)
	idle.Admin(http.MethodDelete, "/api/v1/replicas/a", "").OK(t)
	busy.WaitState("a", fleet.Leaving)
	c.flush(busy, idle)
	kit.Equal(t, "its peer's load", idle.Replica("a").PeerInFlight, 1)
	release()
	idle.WaitState("a", "")
}

func TestAMoveEmptiesAReplicaOfEveryRoutersStreams(t *testing.T) {
	c := newRouters(t, "rr", 1, sim.Config{DecodeStep: 100 * time.Millisecond}).start(2)
	asked, busy := c.all[0], c.all[1]
	reply := busy.Go(t.Context(), kit.ChatPath, `{"model":"sim-model","max_tokens":1000,"stream":true,"messages":[{"role":"user","content":"Hello"}]}`)
	busy.WaitMetric(1, "warmgate_time_to_first_token_seconds_count")
	add(t, asked, kit.Sim(t, sim.Config{}).URL()+",name=extra")
	_, err := client(t, asked).Move(t.Context(), "a")
	kit.Must(t, err)
	end, err := client(t, asked).WaitIdle(t.Context(), "a", func(admin.Draining) {})
	kit.Must(t, err)
	kit.Equal(t, "moved, and finished in place", [2]int{end.Moved, end.Finished}, [2]int{1, 0})
	(<-reply).OK(t)
}

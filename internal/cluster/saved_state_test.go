package cluster_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/internal/state"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// startWithState starts a router that has a state folder and joins the given ones.
func (c *routers) startWithState(dir string, peers ...*router) *router {
	cfg := c.config
	cfg.StateDir = dir
	for _, peer := range peers {
		cfg.Join = append(cfg.Join, peer.address)
	}
	r := &router{Router: kit.Start(c.t, cfg)}
	r.address = r.Status().Cluster.Members[0].Address
	c.all = append(c.all, r)
	return r
}

func TestSavedStateDoesNotUndoNewerEdits(t *testing.T) {
	c := newRouters(t, "rr", 3, sim.Config{}).start(1)
	peer, dir := c.all[0], t.TempDir()
	away := c.startWithState(dir, peer)
	add(t, away, kit.Sim(t, sim.Config{}).URL()+",name=extra")
	kit.Must(t, drain(t, away, "a", true))
	away.Admin(http.MethodDelete, "/api/v1/replicas/b", "").OK(t)
	c.waitInSync()
	c.stop(away)

	kit.Must(t, drain(t, peer, "a", false))
	kit.Must(t, drain(t, peer, "c", true))
	peer.Admin(http.MethodDelete, "/api/v1/replicas/extra", "").OK(t)
	peer.Admin(http.MethodPost, "/api/v1/replicas/b/restore", "").OK(t)
	c.startWithState(dir, peer)
	c.waitInSync()
	for _, r := range c.all {
		r.WaitState("a", fleet.Ready)
		r.WaitState("b", fleet.Ready)
		r.WaitState("c", fleet.Draining)
		r.WaitState("extra", "")
	}
}

func TestStateFromLastMonthIsOverruledByARouterThatStartedSince(t *testing.T) {
	c := newRouters(t, "rr", 1, sim.Config{})
	savedDrain := func(on bool, daysAgo int) string {
		dir, at := t.TempDir(), time.Now().AddDate(0, 0, -daysAgo).UnixNano()
		lines := fmt.Sprintf(`{"schema":%q}`+"\n"+`{"name":"a","drain":true,"on":%t,"at":%d}`+"\n", state.Schema, on, at)
		kit.Must(t, os.WriteFile(filepath.Join(dir, "edits.jsonl"), []byte(lines), 0o600))
		return dir
	}
	witness := c.startWithState(savedDrain(false, 30))
	newcomer := c.startWithState(t.TempDir(), witness)
	c.waitInSync()
	c.stop(witness)

	stale := c.startWithState(savedDrain(true, 40), newcomer)
	c.waitInSync()
	for _, r := range []*router{newcomer, stale} {
		kit.Equal(t, "drained", r.Replica("a").State == fleet.Draining, false)
	}
}

func TestRouterSavesWhatItsPeersToldIt(t *testing.T) {
	c := newRouters(t, "rr", 2, sim.Config{})
	c.config.APIKeys = []config.APIKey{{Name: "owner", Secret: "one"}}
	peer, dir := c.start(1).all[0], t.TempDir()
	keeper := c.startWithState(dir, peer)
	kit.Must(t, drain(t, peer, "b", true))
	path := "/v1/responses/" + gjson.Get(peer.Post("/v1/responses", `{"input":"Hi"}`, "X-Api-Key: one").OK(t).Body, "id").Str
	keeper.WaitState("b", fleet.Draining)
	c.flush(peer, keeper)
	c.stop(peer)
	c.stop(keeper)

	alone := c.startWithState(dir)
	kit.Equal(t, "b", alone.Replica("b").State, fleet.Draining)
	alone.WaitState("a", fleet.Ready)
	alone.Get(path, "X-Api-Key: one").OK(t)
}

package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestStatusShowsMembersAndDrainReachesThem(t *testing.T) {
	t.Setenv("WARMGATE_ADMIN_TOKEN", kit.AdminToken)
	cfg := kit.Config(t, kit.Sim(t, sim.Config{}).URL())
	cfg.ClusterListen = "127.0.0.1:0"
	first := kit.StartReady(t, cfg)
	cfg.Join = []string{first.Status().Cluster.Members[0].Address, kit.UnusedAddr(t)}
	second := kit.StartReady(t, cfg)
	shown := regexp.MustCompile(`ROUTER .*\n\S+ +alive +0 +127.0.0.1:\d+ +test +this router\n\S+ +alive .*\n\nCannot join a router: .*refused`)
	kit.Eventually(t, "the status shows both, and the address that gives none", func() bool {
		_, output := warmgate(t, "status", "--admin", second.AdminAddr())
		return shown.MatchString(output)
	})
	code, output := warmgate(t, "drain", "a", "--wait", "--admin", second.AdminAddr())
	kit.Equal(t, output, code, 3)
	kit.Equal(t, "a warning in "+output, strings.Contains(output, "cannot join may still send to a"), true)
	kit.Equal(t, "on the other router, by then", first.Replica("a").State, fleet.Draining)
}

func TestDrainWaitPassesOnlyIfEveryRouterAnswers(t *testing.T) {
	t.Setenv("WARMGATE_ADMIN_TOKEN", kit.AdminToken)
	for _, c := range []struct {
		peer, flag, want string
		code             int
	}{
		{cluster.Alive, "--json=false", "a is drained\n", 0},
		{cluster.Lost, "--json=false", "a is drained on the routers that answer\nwarmgate: could not tell peer;", 3},
		{cluster.Alive, "--json", `"drained":true,"doubts":[]}`, 0},
		{cluster.Lost, "--json", `"drained":false,"doubts":["could not tell peer;`, 3},
		{cluster.Lost, "--json", "}\nwarmgate: could not tell peer;", 3},
	} {
		replica := admin.Replica{Name: "a", State: fleet.Draining}
		members := []cluster.Member{{Name: "self", State: cluster.Alive, InSync: true}, {Name: "peer", State: c.peer, InSync: c.peer == cluster.Alive}}
		router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var reply any = replica
			if r.Method == http.MethodGet {
				reply = admin.Status{Replicas: []admin.Replica{replica}, Cluster: &cluster.Status{Members: members}}
			}
			if err := json.NewEncoder(w).Encode(reply); err != nil {
				t.Error(err)
			}
		}))
		t.Cleanup(router.Close)
		code, output := warmgate(t, "drain", "a", "--wait", c.flag, "--admin", router.URL)
		if code != c.code || !strings.Contains(output, c.want) {
			t.Errorf("with a peer that is %s: exit %d and %q, want %d and %q", c.peer, code, output, c.code, c.want)
		}
	}
}

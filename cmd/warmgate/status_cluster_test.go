package main

import (
	"regexp"
	"strings"
	"testing"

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
	kit.Equal(t, output, code, 0)
	kit.Equal(t, "a warning in "+output, strings.Contains(output, "cannot join may still send to a"), true)
	kit.Equal(t, "on the other router, by then", first.Replica("a").State, fleet.Draining)
}

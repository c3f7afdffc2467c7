package cluster_test

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestRestartAtTheSameAddressReplacesTheOldMember(t *testing.T) {
	c := newRouters(t, "rr", 1, sim.Config{}).start(2)
	first, second := c.all[0], c.all[1]
	c.cutOff(first)
	c.stop(first)
	c.cut.Clear()
	cfg := c.config
	cfg.ClusterListen = first.address // It names nobody to join: the other finds it.
	c.all = append(c.all, c.startOne(cfg))
	c.waitInSync()
	kit.Eventually(t, "only the two are listed", func() bool { return len(second.Status().Cluster.Members) == 2 })
}

func TestWrongKeyIsNamedAndKeysRotate(t *testing.T) {
	c := newRouters(t, "rr", 1, sim.Config{}).start(1)
	first, cfg := c.all[0], c.config
	cfg.Join, cfg.ClusterKeys = []string{first.address}, [][]byte{key(2)}
	second := c.startOne(cfg)
	kit.Eventually(t, "the status names the key", func() bool { return strings.Contains(second.Status().Cluster.JoinError, "same cluster key") })
	kit.Equal(t, "counted", first.Metric("warmgate_cluster_dropped_total", `reason="foreign"`) > 0, true)
	second.Post(kit.ChatPath, kit.Chat).OK(t)

	c.all = append(c.all, second)
	cfg.ClusterKeys, c.config.ClusterKeys = [][]byte{key(2), key(1)}, [][]byte{key(1), key(2)}
	kit.Must(t, errors.Join(second.Reload(cfg), first.Reload(c.config)))
	c.waitInSync()
	cfg.ClusterKeys, c.config.ClusterKeys = [][]byte{key(2)}, [][]byte{key(2)}
	kit.Must(t, errors.Join(second.Reload(cfg), first.Reload(c.config)))
	c.flush(first, second)

	cfg.ClusterKeys = [][]byte{key(1)}
	stale := c.startOne(cfg)
	kit.Eventually(t, "the old key is refused", func() bool { return stale.Status().Cluster.JoinError != "" })
	kit.Equal(t, "members", len(first.Status().Cluster.Members), 2)
}

func TestJoinByNameFindsARouterThatStartsLater(t *testing.T) {
	c := newRouters(t, "rr", 1, sim.Config{})
	c.config.ClusterKeys = nil
	later, cfg := kit.UnusedAddr(t), c.config
	_, port, _ := net.SplitHostPort(later)
	cfg.Join = []string{"localhost:" + port}
	first := c.startOne(cfg)
	kit.Eventually(t, "it says why it is alone", func() bool { return strings.Contains(first.Status().Cluster.JoinError, "refused") })

	cfg = c.config
	cfg.ClusterListen = later
	c.all = []*router{first, c.startOne(cfg)}
	c.waitInSync()
	kit.Eventually(t, "the error goes", func() bool { return first.Status().Cluster.JoinError == "" })

	_, err := app.Start(cfg, app.Options{Log: io.Discard})
	if _, taken := errors.AsType[app.ListenError](err); !taken || !strings.Contains(err.Error(), "--cluster-listen") {
		t.Errorf("a taken address gave %v", err)
	}
}

func TestUnreadableMessagesAreCountedAndDropped(t *testing.T) {
	c := newRouters(t, "rr", 1, sim.Config{}).start(1)
	r, cfg := c.all[0], memberlist.DefaultLANConfig()
	cfg.Name, cfg.BindAddr, cfg.BindPort, cfg.Label, cfg.SecretKey, cfg.LogOutput = "future", "127.0.0.1", 0, "warmgate", key(1), io.Discard
	stranger, err := memberlist.Create(cfg)
	kit.Must(t, err)
	defer func() { kit.Must(t, stranger.Shutdown()) }()
	_, err = stranger.Join([]string{r.address})
	kit.Must(t, err)
	for _, member := range stranger.Members() {
		if member.Name != cfg.Name {
			for _, message := range []string{"\x02from a later release", "\x01", "\x01not a report"} {
				kit.Must(t, stranger.SendReliable(member, []byte(message)))
			}
		}
	}
	r.WaitMetric(1, "warmgate_cluster_dropped_total", `reason="version"`)
	r.WaitMetric(2, "warmgate_cluster_dropped_total", `reason="corrupt"`)
	c.waitCount(r, cluster.Silent, 1)
	r.Post(kit.ChatPath, kit.Chat).OK(t)
}

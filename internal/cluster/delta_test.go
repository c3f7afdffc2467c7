package cluster_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestSketchesReachPeersAndNewcomers(t *testing.T) {
	c := newRouters(t, "prefix", 3, sim.Config{Ranks: 2}).start(2)
	first, second, chats := c.all[0], c.all[1], newChats(8, 1)
	turns(t, first, chats)
	c.flush(first, second)
	allHit(t, "on a peer", turns(t, second, chats))

	newcomer := c.start(1).all[2]
	c.flush(second, newcomer)
	allHit(t, "on a newcomer", turns(t, newcomer, chats))
}

func TestSketchesConvergeAfterAPartition(t *testing.T) {
	c := newRouters(t, "prefix", 3, sim.Config{}).start(3)
	inside, outside, theirs, ours := c.all[0], c.all[2], newChats(8, 1), newChats(8, 2)
	c.cutOff(outside)
	turns(t, outside, theirs)
	turns(t, inside, ours)
	c.waitCount(inside, cluster.Lost, 1)
	c.waitCount(outside, cluster.Lost, 2)
	kit.Equal(t, "lost, as a metric", outside.Metric("warmgate_cluster_members", `state="lost"`), 2)
	allHit(t, "while cut off", turns(t, outside, theirs))

	c.heal()
	c.flush(outside, inside)
	allHit(t, "theirs", turns(t, inside, theirs))
	c.flush(inside, outside) // Also of its load: one request that has ended would outweigh so short a chat.
	allHit(t, "ours", turns(t, outside, ours))
	kit.Equal(t, "lost", inside.count(cluster.Lost)+outside.count(cluster.Lost), 0)
}

func TestSessionsStayAcrossRouters(t *testing.T) {
	c := newRouters(t, "rr", 3, sim.Config{})
	c.config.SessionHeader = "X-Session"
	first, second := c.start(2).all[0], c.all[1]
	ask := func(r *router, session int) string {
		return r.Post(kit.ChatPath, kit.Chat, fmt.Sprint("X-Session: ", session)).OK(t).Replica()
	}
	var homes []string
	for session := range 6 {
		homes = append(homes, ask(first, session))
	}
	newcomer := c.start(1).all[2]
	c.flush(first, second, newcomer)
	for session, home := range slices.Backward(homes) {
		kit.Equal(t, "on a peer", ask(second, session), home)
		kit.Equal(t, "on a newcomer", ask(newcomer, session), home)
	}

	second.Admin(http.MethodPost, "/api/v1/replicas/"+homes[0]+"/drain", "").OK(t)
	moved := ask(second, 0)
	second.Admin(http.MethodDelete, "/api/v1/replicas/"+homes[0]+"/drain", "").OK(t)
	c.flush(second, first)
	kit.Equal(t, "after a move", ask(first, 0), moved)
}

func TestStoredResponsesKeepTheirOwnerAcrossRouters(t *testing.T) {
	c := newRouters(t, "rr", 3, sim.Config{})
	c.config.APIKeys = []config.APIKey{{Name: "owner", Secret: "one"}, {Name: "other", Secret: "two"}}
	const owner, other = "Authorization: Bearer one", "Authorization: Bearer two"
	first, second := c.start(2).all[0], c.all[1]
	reply := first.Post("/v1/responses", `{"model":"sim-model","input":"Hi"}`, owner).OK(t)
	path := "/v1/responses/" + regexp.MustCompile(`resp_[\w-]+`).FindString(reply.Body)

	c.stop(first) // Its last report carries the delta.
	kit.Equal(t, "lost", second.count(cluster.Lost), 0)
	cfg := c.config
	cfg.Join = []string{second.address}
	for _, r := range []*kit.Router{kit.StartReady(t, cfg), second.Router} { // A newcomer knows as soon as it serves.
		kit.Equal(t, "holder", r.Get(path, owner).OK(t).Replica(), reply.Replica())
		r.Get(path, other).Refused(t, http.StatusNotFound, "response_not_found")
	}
	kit.Equal(t, "lost", second.count(cluster.Lost), 0)
}

func TestFollowUpMayArriveBeforeItsDelta(t *testing.T) {
	c := newRouters(t, "rr", 2, sim.Config{})
	c.config.APIKeys = []config.APIKey{{Name: "owner", Secret: "one"}}
	c.start(2)
	// A loaded machine may delay a delta for longer than a request waits, but not every time.
	kit.Eventually(t, "ten follow-ups in a row, each on the other router at once, find their response", func() bool {
		previous := ""
		for i := range 10 {
			reply := c.all[i%2].Post("/v1/responses", `{"model":"sim-model","input":"Hi"`+previous+`}`, "Authorization: Bearer one")
			if reply.Status != http.StatusOK {
				return false
			}
			previous = `,"previous_response_id":"` + regexp.MustCompile(`resp_[\w-]+`).FindString(reply.Body) + `"`
		}
		return true
	})
}

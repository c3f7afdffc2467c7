package cluster

import (
	"log/slog"
	"testing"
	"time"
)

func TestWhoGivesWayOnGaps(t *testing.T) {
	for name, c := range map[string]struct {
		lost   []lostPeer
		apart  time.Duration
		yields bool
	}{
		"the smaller side":         {lost: []lostPeer{{name: "x"}, {name: "y"}}, yields: true},
		"equal, with a later name": {lost: []lostPeer{{name: "a"}}, yields: true},
		"equal, with the first":    {lost: []lostPeer{{name: "x"}}},
		"a survivor":               {lost: []lostPeer{{name: "a", dead: true}, {name: "b", dead: true}}},
		"gaps that are far apart":  {lost: []lostPeer{{name: "x"}, {name: "y"}}, apart: 2 * gapLife},
		"alone":                    {},
	} {
		n := &Node{name: "m", sought: true, lost: map[string]lostPeer{}, byEngine: map[uint64]*turn{}}
		n.parts.Log = slog.New(slog.DiscardHandler)
		for _, l := range c.lost {
			n.lost[l.name] = l
		}
		own := n.Turn("http://a:1").(*turn)
		for range contested {
			own.Missed()
			own.lastGap = own.lastGap.Add(-c.apart)
		}
		if following, _ := n.engines(time.Now()); own.Mine() == c.yields || (len(following) == 0) != c.yields {
			t.Errorf("%s: reads %t, and offers to read %d", name, own.Mine(), len(following))
		}
	}
}

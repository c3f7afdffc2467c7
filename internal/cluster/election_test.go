package cluster

import (
	"log/slog"
	"testing"
	"time"
)

func TestWhichSideStopsReadingAfterGaps(t *testing.T) {
	for name, c := range map[string]struct {
		lost   []lostPeer
		apart  time.Duration
		yields bool
	}{
		"the smaller side":         {lost: []lostPeer{{name: "x"}, {name: "y"}}, yields: true},
		"equal, with a later name": {lost: []lostPeer{{name: "a"}}, yields: true},
		"equal, with the first":    {lost: []lostPeer{{name: "x"}}},
		"a survivor":               {lost: []lostPeer{{name: "a", dead: true}, {name: "b", dead: true}}},
		"gaps that are far apart":  {lost: []lostPeer{{name: "x"}, {name: "y"}}, apart: 2 * gapWindow},
		"alone":                    {},
	} {
		n := &Node{name: "m", joinTried: true, lost: map[string]lostPeer{}, byEngine: map[uint64]*election{}}
		n.parts.Log = slog.New(slog.DiscardHandler)
		for _, l := range c.lost {
			n.lost[l.name] = l
		}
		own := n.Elect("http://a:1").(*election)
		for range maxGaps {
			own.RecordGap()
			own.lastGap = own.lastGap.Add(-c.apart)
		}
		if following, _ := n.engines(time.Now()); own.Elected() == c.yields || (len(following) == 0) != c.yields {
			t.Errorf("%s: reads %t, and offers to read %d", name, own.Elected(), len(following))
		}
	}
}

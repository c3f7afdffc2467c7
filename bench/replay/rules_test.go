package main

import (
	"testing"

	"github.com/warmgate/warmgate/routing"
)

func TestPeersLeaveAWarmReplicaWhereTheirRulesSay(t *testing.T) {
	holding := func(cached, load int, g gauges) option {
		return option{routing.Candidate{
			Cached: cached, Uncached: 1000 - cached, Load: load, Active: 100 * load, Capacity: 1000,
		}, g}
	}
	cold := holding(0, 1, gauges{})
	for _, tc := range []struct {
		name          string
		start         func() picker
		stays, leaves option
	}{
		{"Dynamo", lowest(dynamo), holding(500, 5, gauges{queued: 99}), holding(500, 5, gauges{queued: 101})},
		{"LMetric", lowest(lmetric), holding(500, 2, gauges{queued: 166}), holding(500, 2, gauges{queued: 167})},
		{"llm-d, queue", lowestAmong(llmd), holding(670, 1, gauges{waiting: 1}), holding(660, 1, gauges{waiting: 1})},
		{"llm-d, KV", lowestAmong(llmd), holding(500, 1, gauges{kvUsed: 740}), holding(500, 1, gauges{kvUsed: 760})},
		{"SMG, match", lowestAmong(smg), holding(301, 2, gauges{}), holding(300, 2, gauges{})},
		{"SMG, imbalance", lowestAmong(smg), holding(900, 65, gauges{}), holding(900, 66, gauges{})},
		{"loxilb", lowestAmong(loxilb), holding(1, 13, gauges{}), holding(1, 14, gauges{})},
	} {
		if tc.start()([]option{cold, tc.stays}) != 1 {
			t.Errorf("%s left %+v", tc.name, tc.stays)
		}
		if tc.start()([]option{tc.leaves, cold}) != 1 {
			t.Errorf("%s stayed on %+v", tc.name, tc.leaves)
		}
	}
}

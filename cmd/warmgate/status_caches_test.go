package main

import (
	"strings"
	"testing"

	"github.com/warmgate/warmgate/routing"
)

func TestStatusShowsCachePressureAndWhoWaits(t *testing.T) {
	var out strings.Builder
	printCaches(&out, []routing.Pressure{
		{Model: "quiet", Capacity: 100, Replicas: 1},
		{
			Model: "coder", Sessions: 160, Tokens: 1700, Capacity: 1000, Replicas: 8, Held: 71,
			Longest: []routing.HeldRequest{{ID: "5f0c", Tenant: "team\x1b", Tokens: 93050, HeldMS: 212_300}},
		},
	})
	got := strings.Join(strings.Fields(out.String()), " ")
	const start = "Sessions of coder: 160 live, which need 170% of the caches, or 13.6 replicas of the present 8; this router holds 71 HELD LONGEST TENANT TOKENS FOR 5f0c team"
	if !strings.HasPrefix(got, start) || !strings.HasSuffix(got, " 93050 212 s") || strings.Contains(got, "\x1b") {
		t.Errorf("got %q", got)
	}
}

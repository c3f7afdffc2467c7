package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/probes/workload"
)

func TestClosedLoopAgreesWithArithmetic(t *testing.T) {
	// A session prefills 10 s, decodes 1 s, pauses 17 s, prefills 1 s and decodes 1 s.
	const session = `{"id":"a","turns":[{"input_length":108192,"output_length":40},
		{"think_ms":17000,"input_length":118032,"output_length":40,"parent":0,"common":108192}]}`
	path := filepath.Join(t.TempDir(), "sessions.jsonl")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(session, "\n", "")), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	status := run([]string{"-sessions", path, "-open", "1", "-replicas", "1", "-json"}, &out, &out)
	var got map[string]any
	if err := json.Unmarshal([]byte(out.String()), &got); status != 0 || err != nil {
		t.Fatalf("status %d: %s", status, &out)
	}
	if math.Abs(got["turns_per_minute"].(float64)-4) > 0.02 || math.Abs(got["longest_ttft_s"].(float64)-10) > 0.01 {
		t.Errorf("got %v, want 4 turns a minute and 10 s", got)
	}
}

func TestHoldingKeepsAgentsFromCollapsing(t *testing.T) {
	sessions := workload.AgentSessions(1, 60)
	m := standard
	m.replicas, m.cacheBlocks = 2, sessionCacheBlocks
	for _, tc := range []struct {
		name     string
		open     int
		maxPause time.Duration
		rule     rule
		gain     float64
	}{
		{"with room for all", 12, time.Minute, ours, 1},
		{"with room for half", 44, time.Minute, ours, 2},
		{"with no pauses", 44, 0, ours, 3},
		{"in a cluster", 44, time.Minute, rule{maxHold: defaultHold, routers: 2}, 2},
		{"by prefix", 44, time.Minute, rule{maxHold: defaultHold, byPrefix: true}, 2},
		{"with nothing streamed", 44, time.Minute, oursUnstreamed, 2},
	} {
		l := loop{open: tc.open, maxPause: tc.maxPause, rampUp: 3 * time.Minute, warmUp: 15 * time.Minute, end: 30 * time.Minute}
		off := tc.rule
		off.maxHold = 0
		got, base, say := l.play(sessions, m, tc.rule), l.play(sessions, m, off), t.Logf
		if got.TurnsPerMinute < tc.gain*base.TurnsPerMinute || got.LongestTTFT > 360 {
			say = t.Errorf
		}
		say("%s: %.1f turns a minute against %.1f, and a TTFT of up to %.0f s", tc.name, got.TurnsPerMinute, base.TurnsPerMinute, got.LongestTTFT)
	}
}

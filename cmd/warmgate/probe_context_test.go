package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestContextOfAnAttachedReplicaNeedsConsent(t *testing.T) {
	engine, dir := kit.Sim(t, sim.Config{MaxModelLen: 900}), t.TempDir()
	args := []string{"probe", "context", "--backend", engine.URL(), "--out", dir, "--ledger", filepath.Join(dir, "ledger.db"), "--json"}
	if code, output := warmgate(t, args...); code != 2 || !strings.Contains(output, "add --disruptive") || engine.Stats().Requests > 0 {
		t.Errorf("without --disruptive: exit %d, %s", code, output)
	}
	if code, output := warmgate(t, append(args, "--disruptive")...); code != 0 || !strings.Contains(output, `"max_context_1_user": 900`) {
		t.Errorf("with it: exit %d, %s", code, output)
	}
}

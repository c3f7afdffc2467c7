package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/warmgate/warmgate/bench/internal/load"
	"github.com/warmgate/warmgate/bench/internal/report"
)

const manyTenants = 10_000

// manyTenantsCPU compares one tenant with many, each of which has a key and takes its turn to send a request.
var manyTenantsCPU = measure{
	name: "many-tenants",
	figures: []report.Measure{{
		Title: "Warmgate's CPU per request by the number of tenants, 1 KB body",
		Unit:  "µs",
		Targets: []report.Target{
			{Of: "10000-tenants", To: "1-tenant", MaxRatio: 1.1},
			{Of: "10000-limited", To: "1-limited", MaxRatio: 1.1},
		},
	}},
	rows: []contender{
		{row: "1-tenant", proxy: warmgate, byPrefix: true, tenants: 1},
		{row: "10000-tenants", proxy: warmgate, byPrefix: true, tenants: manyTenants},
		{row: "1-limited", proxy: warmgate, byPrefix: true, tenants: 1, limited: true},
		{row: "10000-limited", proxy: warmgate, byPrefix: true, tenants: manyTenants, limited: true},
	},
	take: func(ctx context.Context, t *trial) ([]report.Sample, error) {
		keys := make([]string, t.tenants)
		for i := range keys {
			keys[i] = tenantKey(i)
		}
		t.client.Repeat(ctx, load.ChatRequest(1<<10, false), load.ChatReply, connections, keys...)
		if err := t.awaitReplies(ctx, 2*manyTenants); err != nil { // A tenant's first request costs more.
			return nil, err
		}
		return t.sampleCPU(ctx)
	},
}

func tenantKey(i int) string { return fmt.Sprintf("sk-%040d", i) }

// writeTenants saves a key for each of the row's tenants, and limits that none reaches. It returns the flags that name the files.
func (t *trial) writeTenants() ([]string, error) {
	if t.tenants == 0 {
		return nil, nil
	}
	var keys, config strings.Builder
	config.WriteString("api-keys-file: keys.txt\ntenant:\n")
	for i := range t.tenants {
		fmt.Fprintf(&keys, "team-%d:%s\n", i, tenantKey(i))
		if t.limited {
			fmt.Fprintf(&config, "- team-%d,rpm=2000M,tpm=2000M,max-in-flight=1000,models=%s\n", i, load.Model)
		}
	}
	if err := os.WriteFile(filepath.Join(t.config.dir, "keys.txt"), []byte(keys.String()), 0o600); err != nil {
		return nil, err
	}
	path, err := t.config.writeConfig(config.String())
	return []string{"--config", path}, err
}

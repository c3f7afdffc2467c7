// Tenants floods a router before three simulated engines, at default settings, and measures what the other tenants
// notice. It exits with 1 if a target is missed, and 2 if it could not measure.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// The targets.
const (
	maxSlowdown   = 1.5  // of the light tenant's p99 TTFT, from a full fleet to a flooded one
	minThroughput = 0.95 // of that of first come first served
	maxShareError = 0.1
)

func main() { os.Exit(run()) }

func run() int {
	only := flag.String("only", "", "comma-separated `names` of the fleets to run; all by default")
	length := flag.Duration("duration", 40*time.Second, "length of each measured window")
	seed := flag.Uint64("seed", 1, "seed of the arrivals and the prompts")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "Simulated fleet\tRequests/s\tLight p99 TTFT: full\tflooded\tratio\tfirst come: full\tflooded\tThroughput\tHit rate\tWeights 3:1\t")
	code := 2
	for _, f := range fleets {
		if *only != "" && !slices.Contains(strings.Split(*only, ","), f.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, "measuring", f.name)
		m, err := f.measure(ctx, *length, *seed)
		if err != nil {
			fmt.Fprintln(os.Stderr, "tenants:", err)
			return 2
		}
		verdict := "met"
		if code == 2 {
			code = 0
		}
		if !m.meetsTargets() {
			verdict, code = "MISSED", 1
		}
		fmt.Fprintf(table, "%s\t%.1f\t%.2f s\t%.2f s\t%.2fx\t%.2f s\t%.1f s\t%.3fx\t%.0f%% (%.0f%%)\t%.2f\t%s\n", f.name, m.capacity,
			m.full, m.flooded, m.flooded/m.full, m.firstComeFull, m.firstComeFlooded, m.throughput, m.hitRate, m.firstComeHitRate, m.shareRatio, verdict)
	}
	if code == 2 {
		fmt.Fprintf(os.Stderr, "tenants: no fleet is named %q\n", *only)
	}
	return code
}

func (m measurement) meetsTargets() bool {
	fair := m.shareRatio >= 3*(1-maxShareError) && m.shareRatio <= 3*(1+maxShareError)
	return m.flooded <= maxSlowdown*min(m.full, m.firstComeFull) && m.throughput >= minThroughput && fair
}

package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// leastRatio is the share of one router's hit rate that a cluster must reach.
const leastRatio = 0.95

// ratio compares r with the first row at its scale, which is one router's.
func ratio(rows []row, r row) float64 {
	return r.hitRate() / rows[slices.IndexFunc(rows, func(other row) bool { return other.scale == r.scale })].hitRate()
}

func printRows(out io.Writer, m mode, rows []row) {
	fmt.Fprintf(out, "\nRouting %s, on %d simulated %s engines\n", m.routing, replicas, m.engine)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STEP\tRATE\tREQUESTS\tFAILED\tHIT RATE\tOF ONE ROUTER'S\tGOSSIP SENT\tLIVE HEAP")
	for _, r := range rows {
		costs := "-\t-"
		if r.fault == nil {
			costs = fmt.Sprintf("%.0f KB/s\t%.1f MB", r.gossipRate/1e3, r.heap/1e6)
		}
		fmt.Fprintf(table, "%s\t%dx\t%d\t%d\t%.1f%%\t%.3f\t%s\n", r.name, r.scale, r.requests, r.failed, 100*r.hitRate(), ratio(rows, r), costs)
	}
	_ = table.Flush() // There is nowhere else to report to.
}

func judge(m mode, rows []row) error {
	var missed []error
	for _, r := range rows {
		name := fmt.Sprintf("%s, %s at %dx", m.name, strings.TrimSpace(r.name), r.scale)
		if r.failed > 0 {
			missed = append(missed, fmt.Errorf("%s: %d requests failed; the first: %w", name, r.failed, r.firstFailure))
		}
		reached := ratio(rows, r) >= leastRatio // This is false for NaN.
		if r.mustMatchOneRouter && !reached || r.control && m.needsCluster && reached {
			missed = append(missed, fmt.Errorf("%s: the hit rate is %.3f of one router's", name, ratio(rows, r)))
		}
	}
	return errors.Join(missed...)
}

// Command cluster compares three router processes with one, in front of simulated engines. It measures their hit rate,
// also while one is killed, cut off or restarted, and what gossip costs. It runs on Linux, in network namespaces of its
// own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// A mode is a routing policy and the engine that it is tried on.
type mode struct {
	name, routing, engine string
	needsCluster          bool // unclustered routers must miss the target, or the workload proves nothing
	answerTokens          int
}

var modes = []mode{
	{name: "prefix", routing: "prefix", engine: "vllm", needsCluster: true},
	{name: "exact", routing: "exact", engine: "vllm"},
	{name: "exact-trtllm", routing: "exact", engine: "trtllm", needsCluster: true},
}

// runLimit ends a run that hangs.
const runLimit = time.Hour

func main() {
	binary := flag.String("warmgate", "bin/warmgate", "the router's `binary`")
	only := flag.String("only", "", "run one `mode`: prefix, exact or exact-trtllm")
	tokens := flag.Int("tokens", 96, "in each answer, at about 5 ms each")
	flag.Parse()
	chosen := slices.DeleteFunc(modes, func(m mode) bool { return *only != "" && m.name != *only })
	if flag.NArg() > 0 || len(chosen) == 0 || *tokens < 1 {
		flag.Usage()
		os.Exit(2)
	}
	for i := range chosen {
		chosen[i].answerTokens = *tokens
	}
	if err := run(*binary, chosen); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run(binary string, chosen []mode) error {
	if err := isolate(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	hosts, err := newHosts(3)
	defer func() {
		for _, h := range hosts {
			h.close()
		}
	}()
	if err != nil {
		return err
	}
	var missed []error
	for _, m := range chosen {
		rows, err := measure(ctx, binary, m, hosts)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		printRows(os.Stdout, m, rows)
		missed = append(missed, judge(m, rows))
	}
	return errors.Join(missed...)
}

// Command generator measures the CPU and memory of `warmgate probe load`, beside GuideLLM in the same
// run. `make bench-generator` builds the one and installs the other. docs/performance.md has the method.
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

	"github.com/warmgate/warmgate/bench/internal/host"

	"github.com/warmgate/warmgate/bench/internal/report"
)

// A bench is what the measures share.
type bench struct {
	host               *host.Host
	warmgate, guidellm string // the programs
	dir                string // is removed at the end
}

// A measure takes one sample of each of its figures.
type measure struct {
	name string
	take func(b *bench, ctx context.Context, round int, r *report.Figures) error
}

// measures has one entry for each measure_*.go.
var measures = []measure{
	{"cpu", (*bench).measureCPU},
	{"streams", (*bench).measureStreams},
	{"trace", (*bench).measureTrace},
}

func main() {
	var b bench
	flag.StringVar(&b.warmgate, "warmgate", "bin/warmgate", "`path` of the warmgate program")
	flag.StringVar(&b.guidellm, "guidellm", ".cache/guidellm/bin/guidellm", "`path` of the guidellm program")
	rounds := flag.Int("rounds", 3, "how many times to take each figure")
	only := flag.String("only", "", "take one `measure`: cpu, streams or trace")
	flag.Parse()
	chosen := slices.DeleteFunc(measures, func(m measure) bool { return *only != "" && *only != m.name })
	if flag.NArg() > 0 || *rounds < 1 || len(chosen) == 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := b.run(chosen, *rounds); err != nil {
		fmt.Fprintln(os.Stderr, "generator:", err)
		os.Exit(1)
	}
}

func (b *bench) run(chosen []measure, rounds int) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := locate(&b.warmgate); err != nil {
		return err
	}
	if b.host, err = host.Divide(2 * streams); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "warmgate-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()

	r := report.Figures{Progress: os.Stderr}
	for round := range rounds {
		for _, m := range chosen {
			fmt.Fprintf(os.Stderr, "round %d of %d: %s\n", round+1, rounds, m.name)
			if err := m.take(b, ctx, round, &r); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
		}
	}
	table, met := r.Table()
	fmt.Printf("Rounds: %d, interleaved\n\n%s", rounds, table)
	if !met {
		return errors.New("a target was missed")
	}
	return nil
}

// locate replaces a program's name with its absolute path.
func locate(program *string) (err error) {
	if *program, err = host.Locate(*program); err != nil {
		return fmt.Errorf("%w; `make bench-generator` provides it", err)
	}
	return nil
}

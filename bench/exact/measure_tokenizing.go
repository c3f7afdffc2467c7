package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warmgate/warmgate/routing/tokenizer"

	"github.com/warmgate/warmgate/bench/internal/report"
)

// measureTokenizing compares the speed of freshly loaded tokenizers, on one thread.
func measureTokenizing(_ context.Context, b *bench) (round, error) {
	return func(r *report.Figures) error {
		return errors.Join(b.tokenizeCold(r, b.english), b.tokenizeCold(r, b.code))
	}, nil
}

func (b *bench) tokenizeCold(r *report.Figures, c corpus) error {
	want, theirs, err := b.reference.tokenize(c.texts)
	if err != nil {
		return err
	}
	tok, err := tokenizer.Load(b.tokenizerFile())
	if err != nil {
		return err
	}
	ids := make([]uint32, 0, len(want))
	ours, err := cpuTime(func() (err error) {
		for _, text := range c.texts {
			if ids, err = tok.Append(ids, text); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !slices.Equal(ids, want) {
		return fmt.Errorf("our ids for %s are not the reference's", c.name)
	}
	speed := func(spent time.Duration) float64 { return float64(c.bytes) / 1e6 / spent.Seconds() }
	name := "cold tokenizing, " + c.name
	r.Record(report.Figure{Name: name + ": warmgate", Unit: "MB/s"}, speed(ours))
	r.Record(report.Figure{Name: name + ": reference", Unit: "MB/s"}, speed(theirs))
	r.Record(report.Figure{Name: name + ": ratio", Unit: "x", AtLeast: 8}, speed(ours)/speed(theirs))
	return nil
}

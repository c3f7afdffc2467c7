package main

import (
	"io"
	"testing"
)

func TestJudge(t *testing.T) {
	alone := []row{{step: step{scale: 1}, tally: tally{prompt: 100, cached: 80}}, {step: step{scale: 10}, tally: tally{prompt: 100, cached: 40}}}
	for name, c := range map[string]struct {
		row    row
		passes bool
	}{
		"close":            {row{step: step{scale: 1, held: true}, tally: tally{prompt: 100, cached: 77}}, true},
		"short":            {row{step: step{scale: 1, held: true}, tally: tally{prompt: 100, cached: 75}}, false},
		"at its own scale": {row{step: step{scale: 10, held: true}, tally: tally{prompt: 100, cached: 39}}, true},
		"during a fault":   {row{step: step{scale: 1}, tally: tally{prompt: 100, cached: 10}}, true},
		"no replies":       {row{step: step{scale: 1, held: true}}, false},
		"a failure":        {row{step: step{scale: 1}, tally: tally{prompt: 100, cached: 80, failed: 1, firstFailure: io.EOF}}, false},
	} {
		if err := judge(mode{}, append(alone, c.row)); (err == nil) != c.passes {
			t.Errorf("%s: %v", name, err)
		}
	}
}

package main

import (
	"io"
	"testing"
)

func TestJudge(t *testing.T) {
	alone := []row{{scale: 1, prompt: 100, cached: 80}, {scale: 10, prompt: 100, cached: 40}}
	for name, c := range map[string]struct {
		row    row
		passes bool
	}{
		"close":            {row{scale: 1, mustMatchOneRouter: true, prompt: 100, cached: 77}, true},
		"short":            {row{scale: 1, mustMatchOneRouter: true, prompt: 100, cached: 75}, false},
		"at its own scale": {row{scale: 10, mustMatchOneRouter: true, prompt: 100, cached: 39}, true},
		"during a fault":   {row{scale: 1, prompt: 100, cached: 10}, true},
		"an easy control":  {row{scale: 1, control: true, prompt: 100, cached: 80}, false},
		"no replies":       {row{scale: 1, mustMatchOneRouter: true}, false},
		"a failure":        {row{scale: 1, prompt: 100, cached: 80, failed: 1, firstFailure: io.EOF}, false},
	} {
		if err := judge(mode{needsCluster: true}, append(alone, c.row)); (err == nil) != c.passes {
			t.Errorf("%s: %v", name, err)
		}
	}
}

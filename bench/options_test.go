package main

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestOptionsChooseSubsets(t *testing.T) {
	o, err := parseOptions(strings.Fields("-only memory,chunk,memory -proxies warmgate -warmgate ./w"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	got := slices.Concat(names(o.measures), names(o.proxies), []string{*o.programs["warmgate"]})
	if want := []string{"chunk", "memory", "warmgate", "./w"}; !slices.Equal(got, want) {
		t.Errorf("chose %q, want %q", got, want)
	}
}

func TestBadOptionsAreExplained(t *testing.T) {
	for args, want := range map[string]string{
		"-only chunks":        `"chunks" is not one of request-1k,`,
		"-proxies=":           `"" is not one of haproxy,`,
		"-rounds 0":           "at least 1",
		"-duration 0":         "positive",
		"-only trace":         "needs -trace",
		"-trace absent.jsonl": "absent.jsonl",
		"chunk":               "unexpected argument",

		"-only heap -proxies haproxy":        "the heap measure runs none of -proxies haproxy",
		"-only chunk,latency -proxies nginx": "the latency measure runs none",
		"-from r.json -only chunk":           "cannot go with -only",
		"-from r.json -proxies nginx":        "cannot go with -proxies",
		"-from r.json -rounds 2":             "cannot go with -rounds",
	} {
		var stderr strings.Builder
		if _, err := parseOptions(strings.Fields(args), &stderr); err == nil || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: error %v, output %q; want %q", args, err, stderr.String(), want)
		}
	}
}

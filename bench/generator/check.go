package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"
)

// reported is the work that the tool says it did.
func (t tool) reported(dir string) (work, error) {
	report, err := os.ReadFile(filepath.Join(dir, t.report))
	count := func(path string) int { return int(gjson.GetBytes(report, path).Int()) }
	if count(t.failures) > 0 {
		return work{}, fmt.Errorf("its report has failures: %s is %d", t.failures, count(t.failures))
	}
	return work{count(t.requests), count(t.input), count(t.output)}, err
}

// check fails unless both the tool's report and the backend's count match the job.
func (t tool) check(j job, served, reported work, mostOpen int) error {
	expected := j.total
	if t.warmsUp {
		expected = expected.plus(j.first)
	}
	switch {
	case !t.fulfils(j, reported, j.total):
		return fmt.Errorf("it reported %v, not %v; the backend served %v", reported, j.total, served)
	case !t.fulfils(j, served, expected) || served.requests < reported.requests:
		return fmt.Errorf("the backend served %v, not %v", served, expected)
	case mostOpen > j.concurrency:
		return fmt.Errorf("it held %d streams at once, but was told to hold %d", mostOpen, j.concurrency)
	default:
		return nil
	}
}

// fulfils reports whether the expected work was done. A tool that stops short may lack whole requests, but no more than
// fit in flight.
func (t tool) fulfils(j job, done, expected work) bool {
	if lacking := expected.requests - done.requests; t.stopsShort && lacking > 0 && lacking <= j.concurrency {
		done = done.plus(work{lacking, lacking * j.first.input, lacking * j.first.output})
	}
	return done == expected
}

package attest

import (
	"fmt"
	"math/bits"
	"time"

	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// An API has drifted when over half of the last driftWindow replies that could be checked went against the prediction.
// Single misses are normal, since the router cannot foresee every eviction between a decision and its prefill.
const driftWindow = 32

// driftDetector compares one API's predictions with the engine's own counts.
type driftDetector struct {
	// tokens has a bit for each of the latest replies, set if our count of its prompt was wrong.
	tokens uint32
	hits   [driftWindow]hitCheck // a ring
	next   int
}

// hitCheck is what became of one prediction of cached tokens.
type hitCheck struct {
	wrong               bool
	predicted, reported int

	// An engine that reports more than its index held may have loaded the rest from a lower tier that publishes no
	// events, as LMCache is by default. It then announces those blocks as if it had computed them, which it never
	// does for a block that it had already. So the check is excused if missing enters the index before the deadline.
	index    *kvcache.Index // nil if no event is awaited
	missing  kvcache.Key
	deadline time.Time
}

// add returns the reason if the API has now drifted, and whether our tokens are to blame.
func (d *driftDetector) add(c routing.Comparison, now time.Time) (reason string, ofTokens bool) {
	if c.Prompt > 0 {
		d.tokens <<= 1
		if c.Prompt != c.Usage.Prompt {
			d.tokens |= 1
		}
	}
	if bits.OnesCount32(d.tokens) > driftWindow/2 {
		return fmt.Sprintf("our token counts keep differing from the engine's: lately %d against its %d", c.Prompt, c.Usage.Prompt), true
	}
	// While awaited events could decide the matter, the window stays as it is. A busy replica's replies would
	// otherwise pass through it before any deadline.
	if wrong, awaited, _ := d.settle(now); wrong+awaited <= driftWindow/2 {
		if check, ok := checkHit(c, now); ok {
			d.hits[d.next] = check
			d.next = (d.next + 1) % driftWindow
		}
	}
	if wrong, _, latest := d.settle(now); wrong > driftWindow/2 {
		return fmt.Sprintf("its cache hits keep differing from the prediction: lately %d tokens against our %d", latest.reported, latest.predicted), false
	}
	return "", false
}

// settle decides the checks whose events have come or are overdue. It counts those that are wrong for certain and
// those that still wait, and returns the latest wrong one.
func (d *driftDetector) settle(now time.Time) (wrong, awaited int, latest *hitCheck) {
	for i := range d.hits {
		check := &d.hits[(d.next+i)%driftWindow]
		switch {
		case !check.wrong:
		case check.index != nil && check.index.Holds(check.missing):
			*check = hitCheck{}
		case check.index != nil && now.Before(check.deadline):
			awaited++
		default:
			check.index = nil
			wrong++
			latest = check
		}
	}
	return wrong, awaited, latest
}

// checkHit reports false if the reply says nothing about the index.
func checkHit(c routing.Comparison, now time.Time) (check hitCheck, ok bool) {
	stats := c.Index.Stats()
	// A lower tier that fails to deliver loses its own credit, and is no reason to distrust the GPU's index.
	predicted, reported := c.Cached-c.Below, c.Usage.Cached
	slack := 2 * max(stats.BlockSize, 16)
	if !c.Usage.HasCached || stats.Inexact || c.Prompt == 0 || max(predicted, reported) <= slack {
		return check, false
	}
	check = hitCheck{predicted: predicted, reported: reported}
	switch {
	case predicted > 2*reported+slack:
		check.wrong = true
		// An overloaded engine evicts a prefix while its request waits.
		return check, c.Evicted*stats.BlockSize < predicted-reported
	case reported > 2*c.Present+slack && stats.History == kvcache.Complete:
		// Too few is judged by what the index held, since an eviction that was expected and did not
		// come is no fault of the index's. One that has missed events may know too little, but never too much.
		check.wrong = true
		check.index, check.missing, check.deadline = c.Index, c.Missing, now.Add(eventWait)
	}
	return check, true
}

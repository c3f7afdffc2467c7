package attest

import (
	"fmt"
	"math/bits"

	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// An API has drifted when over half of the last driftWindow replies that could be checked went against the prediction.
// Single misses are normal, since the router cannot foresee every eviction between a decision and its prefill.
const driftWindow = 32

// driftDetector compares one API's predictions with the engine's own counts.
type driftDetector struct {
	tokens, hits window
}

// window has a bit for each of the latest replies, set if the prediction was wrong.
type window uint32

func (w *window) add(wrong bool) (drifted bool) {
	*w <<= 1
	if wrong {
		*w |= 1
	}
	return bits.OnesCount32(uint32(*w)) > driftWindow/2
}

// add returns the reason if the API has now drifted, and whether our tokens are to blame.
func (d *driftDetector) add(c routing.Comparison) (reason string, ofTokens bool) {
	if c.Prompt > 0 && d.tokens.add(c.Prompt != c.Usage.Prompt) {
		return fmt.Sprintf("our token counts keep differing from the engine's: lately %d against its %d", c.Prompt, c.Usage.Prompt), true
	}
	stats := c.Index.Stats()
	predicted, reported := c.Cached, c.Usage.Cached
	slack := 2 * max(stats.BlockSize, 16)
	if !c.Usage.HasCached || stats.Inexact || c.Prompt == 0 || max(predicted, reported) <= slack {
		return "", false
	}
	tooMany := predicted > 2*reported+slack
	if tooMany && c.Evicted*stats.BlockSize >= predicted-reported {
		return "", false // An overloaded engine evicts a prefix while its request waits.
	}
	// Too few is judged by what the index held, since an eviction that was expected and did not
	// come is no fault of the index's. One that has missed events may know too little, but never too much.
	tooFew := reported > 2*c.Present+slack && stats.History == kvcache.Complete
	if d.hits.add(tooMany || tooFew) {
		return fmt.Sprintf("its cache hits keep differing from the prediction: lately %d tokens against our %d", reported, predicted), false
	}
	return "", false
}

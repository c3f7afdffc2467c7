package attest

import (
	"fmt"
	"math/bits"

	"github.com/warmgate/warmgate/internal/dispatch"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// A replica has drifted when over half of its last driftWindow telling replies went against the prediction.
// Single misses are normal: blocks are evicted between a decision and its prefill.
const driftWindow = 32

// driftDetector compares predictions with the engine's own counts.
type driftDetector struct {
	tokens, hits tally
}

// tally is a shift register of verdicts, 1 for wrong.
type tally uint32

func (t *tally) add(wrong bool) (drifted bool) {
	*t <<= 1
	if wrong {
		*t |= 1
	}
	return bits.OnesCount32(uint32(*t)) > driftWindow/2
}

func (d *driftDetector) reset() { d.tokens, d.hits = 0, 0 }

// add returns the reason if the replica has now drifted, and whether our tokens are to blame.
func (d *driftDetector) add(o dispatch.Outcome) (reason string, ofTokens bool) {
	if o.Prompt > 0 && d.tokens.add(o.Prompt != o.Usage.Prompt) {
		return fmt.Sprintf("our token counts keep differing from the engine's: lately %d against its %d", o.Prompt, o.Usage.Prompt), true
	}
	stats := o.Index.Stats()
	predicted, reported, slack := o.Cached, o.Usage.Cached, 2*max(stats.BlockSize, 16)
	if !o.Usage.HasCached || stats.Inexact || o.Prompt == 0 || max(predicted, reported) <= slack {
		return "", false
	}
	tooMany := predicted > 2*reported+slack
	if tooMany && o.Evicted*stats.BlockSize >= predicted-reported {
		return "", false // An overloaded engine evicts a prefix while its request waits.
	}
	// An index that has missed events is expected to know too little, but never too much.
	wrong := tooMany || reported > 2*predicted+slack && stats.History == kvcache.Complete
	if d.hits.add(wrong) {
		return fmt.Sprintf("its cache hits keep differing from the prediction: lately %d tokens against our %d", reported, predicted), false
	}
	return "", false
}

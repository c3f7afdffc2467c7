package sim

import (
	"context"
	"slices"
	"sync/atomic"
)

// sequence is one output that is being generated.
type sequence struct {
	seed            seed
	script          script
	promptIDs       []int
	promptTokens    int
	cacheableTokens int    // those of the prompt that fill whole blocks
	outputTokens    int    // how many it will have; 0 for a prefill alone, as for an embedding
	finishReason    string // "length" or "stop"
	progress        signal // raised after each step; shared by the sequences of a job

	// A leg sets these before the sequence is queued.
	keepsBlocks    bool // its blocks go to kept when it is complete
	pulled         bool // its prompt was computed elsewhere
	reportedCached *int // replaces cachedTokens in usage

	// The scheduler's lock guards these.
	context      prompt // the prompt and the output so far
	keys         []digest
	allocation   allocation
	kept         allocation
	stopPrefill  context.CancelFunc
	done         bool
	cachedTokens int // final, and safe to read without the lock, once steps > 0

	steps atomic.Int64 // the prefill is the first
}

func newSequence(p prompt, outputTokens, blockSize int, progress signal) *sequence {
	p.tokens = slices.Clip(p.tokens) // choices share a prompt, and each appends to it
	return &sequence{
		seed:            p.seed(),
		script:          p.script,
		promptIDs:       p.tokens,
		promptTokens:    len(p.tokens),
		cacheableTokens: len(p.tokens) / blockSize * blockSize,
		outputTokens:    outputTokens,
		finishReason:    "length",
		progress:        progress,
		context:         p,
		keys:            p.extendKeys(nil, blockSize),
	}
}

// totalSteps is the number of steps after which the sequence is complete.
func (q *sequence) totalSteps() int { return max(1, q.outputTokens) }

// text returns the whole output.
func (q *sequence) text() string { return vocabulary().decode(q.output()) }

func (q *sequence) output() []int {
	tokens := make([]int, q.outputTokens)
	for i := range tokens {
		tokens[i] = q.token(i)
	}
	return tokens
}

// signal wakes one goroutine. It never blocks the one that raises it, and is not lost if nobody waits yet.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) wait(ctx context.Context) {
	select {
	case <-s:
	case <-ctx.Done():
	}
}

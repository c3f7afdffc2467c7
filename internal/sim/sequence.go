package sim

import (
	"context"
	"slices"
	"sync/atomic"
)

// sequence is one output that is being generated.
type sequence struct {
	seed            seed
	promptIDs       []int
	promptTokens    int
	cacheableTokens int    // those of the prompt that fill whole blocks
	tokens          []int  // all that it will put out; none for a prefill alone, as for an embedding
	finishReason    string // "length" or "stop"
	stopString      string // the one that ends it, if any
	progress        signal // raised after each step; shared by the sequences of a job

	// Only the goroutine that follows the job uses these.
	detokenizer     detokenizer
	answer          parser
	reasoningTokens int
	reasons         bool // by its tokens, which the text may lag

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

func newSequence(p prompt, blockSize int, progress signal) *sequence {
	p.tokens = slices.Clip(p.tokens) // choices share a prompt, and each appends to it
	return &sequence{
		seed:            p.seedAt(len(p.tokens)),
		promptIDs:       p.tokens,
		promptTokens:    len(p.tokens),
		cacheableTokens: len(p.tokens) / blockSize * blockSize,
		finishReason:    "length",
		progress:        progress,
		context:         p,
		keys:            p.extendKeys(nil, blockSize),
	}
}

// totalSteps is the number of steps after which the sequence is complete.
func (q *sequence) totalSteps() int { return max(1, len(q.tokens)) }

// read returns the i-th output token with what it adds to the answer. It must be called for each in turn.
func (q *sequence) read(i int) token {
	t := token{first: i == 0, last: i == q.totalSteps()-1}
	if i < len(q.tokens) {
		t.id = q.tokens[i]
		q.countReasoning(t.id)
		t.text, _ = q.detokenizer.add(t.id, t.last)
		t.deltas = q.answer.add(t.text, t.last)
	}
	return t
}

// countReasoning counts the tokens between the markers. SGLang counts the markers too.
func (q *sequence) countReasoning(id int) {
	text := vocabulary().text(id)
	isMarker := text == thinkStart || text == thinkEnd
	if isMarker {
		q.reasons = text == thinkStart
	}
	if isMarker && q.detokenizer.sglang || !isMarker && q.reasons {
		q.reasoningTokens++
	}
}

// text returns the answer without its reasoning and calls. The job must be complete.
func (q *sequence) text() string { return q.answer.joined(textPart) }

// callsTool reports whether the answer has come to its end with a call.
func (q *sequence) callsTool() bool { return q.finishReason == "stop" && len(q.answer.calls()) > 0 }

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

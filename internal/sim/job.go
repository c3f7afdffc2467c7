package sim

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"
)

// The bounds of one request.
const (
	maxSequences = 2048     // prompts times choices
	maxJobTokens = maxCount // prompt and output, over all sequences
)

// modelSelector is the part of every request that picks the weights, the cache entries and the rank.
type modelSelector struct {
	Model      string `json:"model"`
	CacheSalt  string `json:"cache_salt"`
	RoutedRank *int   `json:"routed_dp_rank"`
}

// jobSpec is what a route asks the model to compute.
type jobSpec struct {
	modelSelector
	decoding
	constraints

	id          string // random if empty
	prompts     []prompt
	choices     *int // for each prompt; 1 if nil
	limit       *int // output tokens; the model's natural length if nil
	rank        *int // overrides the rank that the request is pinned to
	prefillOnly bool
}

// job is a validated jobSpec, with its sequences.
type job struct {
	id        string
	created   int64
	model     string
	choices   int
	sequences []*sequence // prompt by prompt, each with its choices in a row
	progress  signal
	rank      *scheduler

	leg                       leg
	cleanups                  []func() // called however the job ends
	timing                    string   // Server-Timing, where TensorRT-LLM was asked for it
	replyFields, choiceFields object   // what its leg adds to an unstreamed reply
}

// token is one output token of a job.
type token struct {
	index       int // of its sequence
	id          int
	text        string  // what the detokenizer released
	deltas      []delta // what the parser made of that
	first, last bool
}

// newJob validates spec, and assigns the job to a rank.
func (x *exchange) newJob(spec jobSpec) (*job, error) {
	adapter, err := x.adapter(spec.Model)
	if err != nil {
		return nil, err
	}
	j := &job{id: cmp.Or(spec.id, newID()), created: time.Now().Unix(), model: x.replyModel(spec.Model, adapter), choices: 1, progress: newSignal()}
	if spec.choices != nil {
		j.choices = *spec.choices
	}
	switch {
	case len(spec.prompts) == 0:
		return nil, badRequest("", "The prompt cannot be empty.")
	case j.choices < 1 || j.choices > maxSequences/len(spec.prompts):
		return nil, badRequest("n", "A request must make from 1 to %d sequences.", maxSequences)
	case spec.limit != nil && *spec.limit < 1:
		return nil, badRequest("max_tokens", "max_tokens must be at least 1, got %d.", *spec.limit)
	}
	if paths := x.dialect.saltedPaths; paths != nil && !slices.Contains(paths, x.r.URL.Path) {
		spec.CacheSalt = ""
	}
	tokens := 0
	for _, p := range spec.prompts {
		p.adapter, p.salt = adapter, spec.CacheSalt
		var w writer
		if !spec.prefillOnly {
			w = newWriter(x.scriptFor(p, spec.constraints), p, x.weights())
		}
		limit, err := spec.outputLimit(len(p.tokens), w.whole, x.cfg.MaxModelLen)
		if err != nil {
			return nil, err
		}
		for choice := range j.choices {
			q := newSequence(p, x.cfg.BlockSize, j.progress)
			q.detokenizer = detokenizer{stops: spec.Stop, minTokens: spec.MinTokens, sglang: x.isSGLang()}
			if spec.parsesChat {
				q.reasons = x.startsInReasoning(p)
				q.answer = newParser(q.reasons, len(spec.tools) > 0)
			}
			// An answer runs to the limit whenever there is one, so that a test can choose how long it is.
			q.write(w, spec.decoding, choice, limit, w.whole || spec.limit == nil)
			if tokens += len(p.tokens) + len(q.tokens); tokens > maxJobTokens {
				return nil, badRequest("n", "A request may have at most %d tokens over all its sequences.", maxJobTokens)
			}
			j.sequences = append(j.sequences, q)
		}
	}
	if j.rank, err = x.pickRank(cmp.Or(spec.rank, x.pinnedRank(spec.modelSelector))); err != nil {
		return nil, err
	}
	j.rank.count(func(s *Stats) { s.Requests++ })
	return j, nil
}

// outputLimit returns the most tokens that may follow a prompt. An answer that ends by itself may be allowed too many.
func (spec jobSpec) outputLimit(promptTokens int, ends bool, maxModelLen int) (int, error) {
	room := maxModelLen - promptTokens
	limit := max(1, room)
	switch {
	case promptTokens == 0:
		return 0, badRequest("", "The prompt cannot be empty.")
	case spec.prefillOnly:
		limit = 0
	case spec.limit != nil && (!ends || *spec.limit < limit):
		limit = *spec.limit
	}
	if limit > room {
		return 0, badRequest("input_tokens", "This model's maximum context length is %d tokens. "+
			"However, you requested %d output tokens and your prompt contains %d input tokens.", maxModelLen, limit, promptTokens)
	}
	return limit, nil
}

// complete runs j to its end, or until ctx ends.
func (j *job) complete(ctx context.Context) error {
	if err := j.start(ctx); err != nil {
		return err
	}
	return j.follow(ctx, func(token) error { return nil })
}

// start runs the leg's before hook and queues j. If it succeeds, the caller must call follow.
func (j *job) start(ctx context.Context) (err error) {
	if j.leg.before != nil {
		err = j.leg.before(ctx, j)
	}
	if err == nil {
		err = j.rank.submit(j.sequences)
	}
	if err != nil {
		j.close()
	}
	return err
}

func (j *job) close() {
	j.rank.cancel(j.sequences)
	for _, cleanup := range j.cleanups {
		cleanup()
	}
}

// follow calls emit with each token of a started job. It always removes the job from the scheduler before it returns.
func (j *job) follow(ctx context.Context, emit func(token) error) error {
	defer j.close()
	sent := make([]int, len(j.sequences))
	for unfinished := len(j.sequences); unfinished > 0; {
		j.progress.wait(ctx)
		if ctx.Err() != nil {
			return errClientLeft
		}
		for i, q := range j.sequences {
			for steps := int(q.steps.Load()); sent[i] < steps; sent[i]++ {
				t := q.read(sent[i])
				t.index = i
				if err := emit(t); err != nil {
					return err
				}
				if t.last {
					unfinished--
				}
			}
		}
	}
	if j.leg.after != nil {
		if err := j.leg.after(ctx, j); err != nil {
			return err
		}
	}
	j.rank.count(func(s *Stats) { s.Finished++ })
	return nil
}

// newID is random so that two engines never hand out the same one.
func newID() string { return "sim" + strings.ToLower(rand.Text()) }

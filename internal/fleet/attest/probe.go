package attest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

const (
	// probeTimeout lets a probe wait its turn on a loaded engine.
	probeTimeout = 2 * time.Minute
	// eventWait is how long after a probe's reply its events may take. TensorRT-LLM's drain can block for 2 s.
	eventWait = 5 * time.Second
	// While the block size is unknown, a probe that stores nothing is tried again with more tokens.
	firstBlockGuess, lastBlockGuess = 32, 2048
)

// errRefused marks a trial that the engine, or its tokenize route, does not take. errBroke is a refusal with a 5xx.
var (
	errRefused = errors.New("refused")
	errBroke   = fmt.Errorf("%w", errRefused)
)

// probe sends each rank a prompt that nobody has sent before, and expects its keys in that rank's events.
// If the engine has no route for tokens, only its counts and events can vouch for an encoder, so rank 0 is sent every trial.
func (a *attestation) probe(ctx context.Context, api inference.API, encoder prompt.Encoder) *failure {
	everyTrial := a.reference == nil
	// vLLM's tokenize route runs the chat template even for gpt-oss, whose chats do not use it. They differ most in tools.
	alsoTools := a.kind == inference.VLLM && !prompt.Renders(a.reference, inference.Messages)
	ranks := len(a.cache.Indexes())
	if a.keysMatch { // Another API has shown that already.
		if !everyTrial {
			return nil
		}
		ranks = 1
	}
	for rank := range ranks {
		passed := false
		var refusal error
		for _, t := range trials[api] {
			if passed && (rank > 0 || !everyTrial && (!alsoTools || t.name != toolsTrial)) {
				continue
			}
			f, err := a.probeRank(ctx, encoder, t, rank)
			switch {
			case errors.Is(err, errRefused):
				refusal = cmp.Or(refusal, err)
			case err != nil:
				return inconclusive(stepProbe, err)
			case f != nil:
				return f
			default:
				passed = true
			}
		}
		if !passed {
			f := fail(stepProbe, "", "every trial prompt was %s", refusal)
			f.quiet = true
			return f
		}
	}
	a.keysMatch = true
	return nil
}

func (a *attestation) probeRank(ctx context.Context, encoder prompt.Encoder, t trial, rank int) (*failure, error) {
	index := a.cache.Indexes()[rank]
	for guess := cmp.Or(index.BlockSize(), a.shape.BlockSize, firstBlockGuess); ; {
		matched, wanted, f, err := a.sendProbe(ctx, encoder, t, rank, guess)
		learnt := index.BlockSize()
		switch {
		case f != nil || err != nil:
			return f, err
		case matched >= wanted:
			return nil, nil
		case learnt != 0 && learnt != guess:
			guess = learnt
		case learnt == 0 && a.shape.BlockSize == 0 && guess < lastBlockGuess && a.feed.Status().Batches > 0:
			guess *= 8
		default:
			return a.missingKeys(t, rank, matched, wanted), nil
		}
	}
}

// sendProbe returns how many of a fresh prompt's blocks came back, and how many should have.
func (a *attestation) sendProbe(ctx context.Context, encoder prompt.Encoder, t trial, rank, blockSize int) (matched, wanted int, f *failure, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	sent := a.newProbe(t, rank, blockSize)
	tokens, encodeErr := encoder.Encode(ctx, t.api, sent.body, nil)
	index, root := a.cache.Indexes()[rank], kvcache.Root("", "")
	index.Expect(kvcache.Keys(nil, root, tokens.IDs, blockSize), time.Now())

	usage, err := a.sendTrial(ctx, t, sent)
	switch {
	case err != nil:
		return 0, 0, nil, err
	case encodeErr != nil:
		f = fail(stepTokens, "", "we cannot tokenize %s: %.300s", t.name, encodeErr)
		f.inconclusive = errors.Is(encodeErr, prompt.ErrBusy)
		return 0, 0, f, nil
	case usage.Reported && usage.Prompt != len(tokens.IDs):
		return 0, 0, fail(stepTokens, "", "we count %d tokens in %s, and the engine %d", len(tokens.IDs), t.name, usage.Prompt), nil
	}

	a.lastProbe = sent
	ctx, cancel = context.WithTimeout(ctx, eventWait)
	defer cancel()
	for undecodable := a.feed.Status().Undecodable; ; pause.For(ctx, pollGap) {
		size := cmp.Or(index.BlockSize(), blockSize)
		wanted = blocksToExpect(len(tokens.IDs), size)
		matched = index.Match(kvcache.Keys(nil, root, tokens.IDs, size))
		if matched >= wanted || size != blockSize || ctx.Err() != nil || a.feed.Status().Undecodable > undecodable {
			return matched, wanted, nil, nil
		}
	}
}

// blocksToExpect allows for speculative decoding, which leaves the last block out, or hashes it with tokens still to come.
func blocksToExpect(tokens, blockSize int) int { return max((tokens-1)/blockSize-1, 1) }

type sentProbe struct {
	pin  routing.Pin
	path string
	body []byte
}

func (a *attestation) newProbe(t trial, rank, blockSize int) sentProbe {
	body := t.body(a.model.ID, nonce(), strings.Repeat(" a", 2*blockSize+32))
	return sentProbe{routing.Pin{Replica: a.replica.Routed, Rank: rank}, paths[t.api], body}
}

// sendTrial returns the engine's counts. The error is errRefused if the engine does not take such a request.
func (a *attestation) sendTrial(ctx context.Context, t trial, sent sentProbe) (inference.Usage, error) {
	outcome, err := a.attestor.send(ctx, sent.pin, sent.path, sent.body)
	switch status := outcome.Status; {
	case err != nil:
	case status == http.StatusTooManyRequests || status > http.StatusNotImplemented:
		err = fmt.Errorf("the engine answered %d", status)
	case status >= http.StatusInternalServerError:
		err = fmt.Errorf("%w: the engine answered %d to %s", errBroke, status, t.name)
	case status != http.StatusOK:
		err = fmt.Errorf("%w: the engine answered %d to %s", errRefused, status, t.name)
	}
	return outcome.Usage, err
}

// repeat returns the counts for a probe that is now cached, or none if it fails. Some engines leave a count of 0
// out, so only a sure hit tells them from those that never give one.
func (a *attestation) repeat(ctx context.Context, sent sentProbe) inference.Usage {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	outcome, _ := a.attestor.send(ctx, sent.pin, sent.path, sent.body)
	return outcome.Usage
}

func (a *attestation) missingKeys(t trial, rank, matched, wanted int) *failure {
	status := a.feed.Status()
	switch {
	case status.Problem != "":
		return fail(stepEvents, "", "its KV events cannot be followed: %s", status.Problem)
	case status.Batches == 0:
		return fail(stepEvents, "check that the event address is this replica's, and start it with "+engine.EventsAdvice(a.kind), "a fresh prompt caused no KV event")
	default:
		return fail(stepProbe, "check that the event address is this replica's, that --tokenizer is the engine's, and on TensorRT-LLM that it has one rank and no other reader of its events",
			"%s came back in the events of rank %d with %d of %d blocks as we key them", t.name, rank, matched, wanted)
	}
}

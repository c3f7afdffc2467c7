package attest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

// isConverted reports whether engines make a chat of that API's requests.
func isConverted(api inference.API) bool {
	return api == inference.Messages || api == inference.Responses
}

// findConverter finds an encoder for an API whose requests the engine makes chats of. It tries those that work in
// process, then the engine's own route for the API, and then its route for chats. Every trial is really sent, since
// most engines have no route for these tokens, and vLLM's differs from its API for some models.
func (a *attestation) findConverter(ctx context.Context, i int) apiResult {
	api, chat := inference.APIs[i], &a.results[0]
	switch {
	case chat.failure != nil:
		return apiResult{failure: &failure{step: chat.failure.step, reason: "chats, which the engine makes of them, are not exact", quiet: true}}
	case len(a.cache.Indexes()) > 1 && !a.kind.PinsRank(api):
		return apiResult{failure: &failure{step: routing.FallbackUnsupported, reason: "they cannot be sent to one rank", quiet: true}}
	}
	var local, remote []prompt.Encoder
	var localFailure *failure
	if chat.isLocal() {
		local = prompt.Converters(chat.encoding.Encoder, a.kind, api)
	}
	if a.reference != nil {
		remote = prompt.Converters(a.reference, a.kind, api)
		if prompt.Renders(a.reference, api) {
			remote = slices.Insert(remote, 0, a.reference)
		}
		if slices.Contains(local, a.suspectEncoder(i)) {
			local, localFailure = nil, fail(stepTokens, "", "our counts of real requests differed from the engine's")
		}
	}
	if local != nil {
		result := a.chooseEncoder(ctx, api, local)
		if f := result.failure; f == nil || f.inconclusive || f.quiet || remote == nil {
			return result
		}
		localFailure = result.failure
	}
	result := a.chooseEncoder(ctx, api, remote)
	if result.failure == nil {
		result.encoding.Group = fmt.Sprint(a.kind, " ", a.reference, " ", a.model.ID, " ", slices.Index(remote, result.encoding.Encoder))
		result.localFailure = localFailure
	}
	return result
}

// chooseEncoder sends each trial once, and returns the first of the encoders that is right about them all.
func (a *attestation) chooseEncoder(ctx context.Context, api inference.API, encoders []prompt.Encoder) apiResult {
	var first *sentProbe
	var refusal error
	for _, t := range trials[api] {
		sent := a.newProbe(t, 0, a.cache.Indexes()[0].BlockSize())
		right, f, err := a.judge(ctx, t, sent, encoders)
		switch {
		case errors.Is(err, errBroke): // Each such answer counts against the replica's health, so no more are asked for.
			return apiResult{failure: &failure{step: stepProbe, reason: "a trial prompt was " + err.Error(), inconclusive: true}}
		case errors.Is(err, errRefused):
			refusal = cmp.Or(refusal, err)
			continue
		case err != nil:
			return apiResult{failure: inconclusive(stepTokens, err)}
		case f != nil:
			if a.kind == inference.VLLM && !prompt.Renders(a.reference, api) {
				_, f.advice = prompt.TokenRoutes(a.kind)
			}
			return apiResult{failure: f}
		}
		encoders, first = right, cmp.Or(first, &sent)
	}
	if first == nil {
		f := fail(stepProbe, "", "every trial prompt was %s", refusal)
		f.quiet = true
		return apiResult{failure: f}
	}
	return apiResult{encoding: routing.Encoding{Encoder: encoders[0]}, hidesHits: a.repeat(ctx, *first).Cached == 0}
}

// judge sends a trial, and returns the encoders whose count is the engine's and whose keys come back in its events.
// The error is errRefused if the trial says nothing about them.
func (a *attestation) judge(ctx context.Context, t trial, sent sentProbe, encoders []prompt.Encoder) ([]prompt.Encoder, *failure, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	index := a.cache.Indexes()[0]
	size := max(index.BlockSize(), 1)
	type guess struct {
		encoder prompt.Encoder
		tokens  int
		keys    []kvcache.Key
	}
	var guesses []guess
	var encodeErr error
	for _, encoder := range encoders {
		tokens, err := encoder.Encode(ctx, t.api, sent.body, nil)
		if errors.Is(err, prompt.ErrBusy) {
			return nil, nil, err
		}
		if err != nil {
			encodeErr = err
			continue
		}
		keys := kvcache.Keys(nil, kvcache.Root("", ""), tokens.IDs, size)
		index.Expect(keys, time.Now())
		guesses = append(guesses, guess{encoder, len(tokens.IDs), keys})
	}
	usage, err := a.sendTrial(ctx, t, sent)
	switch {
	case err != nil:
		return nil, nil, err
	case guesses != nil:
	case encoders[0].String() == "local":
		return nil, fail(stepTokens, "", "we cannot tokenize %s: %.300s", t.name, encodeErr), nil
	case errors.Is(encodeErr, prompt.ErrUnsupported):
		// The engine's route takes less than its API does. Requests like this one will go by prefix.
		return nil, nil, fmt.Errorf("%w: %w", errRefused, encodeErr)
	default:
		return nil, nil, encodeErr
	}
	likeliest := guesses[0].tokens
	guesses = slices.DeleteFunc(guesses, func(g guess) bool { return usage.Reported && g.tokens != usage.Prompt })
	if len(guesses) == 0 {
		return nil, fail(stepTokens, "", "we count %d tokens in %s, and the engine %d", likeliest, t.name, usage.Prompt), nil
	}

	ctx, cancel = context.WithTimeout(ctx, eventWait)
	defer cancel()
	cameBack := func(g guess) bool { return !t.isFresh() || index.Match(g.keys) >= blocksToExpect(g.tokens, size) }
	for !slices.ContainsFunc(guesses, cameBack) {
		if ctx.Err() != nil {
			return nil, fail(stepTokens, "", "we count the tokens in %s as the engine does, but its events show other ones", t.name), nil
		}
		pause.For(ctx, pollGap)
	}
	var right []prompt.Encoder
	for _, g := range guesses {
		if cameBack(g) {
			right = append(right, g.encoder)
		}
	}
	if right == nil {
		return nil, nil, errors.New("a trial was evicted while it was checked")
	}
	return right, nil, nil
}

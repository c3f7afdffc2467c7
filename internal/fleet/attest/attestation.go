package attest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warmgate/warmgate/routing/prompt"
)

// proof is what a replica that passed may be tokenized with.
type proof struct {
	encoder     prompt.Encoder
	dialect     string
	note        string
	reportsHits bool
}

func (w *watch) attest(ctx context.Context) (proof, *failure) {
	p, f := w.findEncoder(ctx)
	if f != nil {
		return p, f
	}
	if p.reportsHits = w.reportsHits(ctx); !p.reportsHits && p.note == "" {
		p.note = "a repeated prompt showed no cached tokens, so predictions go unchecked (vLLM: --enable-prompt-tokens-details; SGLang: --enable-cache-report)"
	}
	return p, nil
}

// findEncoder finds one that gives the engine's own tokens, and whose keys come back in its events.
func (w *watch) findEncoder(ctx context.Context) (proof, *failure) {
	if f := w.checkEvents(ctx); f != nil {
		return proof{}, f
	}
	askCtx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	oracle, oracleErr := prompt.Remote(askCtx, w.replica.Client(), w.kind, w.model.ID)
	if oracleErr != nil && !errors.Is(oracleErr, prompt.ErrNoRoute) {
		return proof{}, inconclusive(stepTokens, oracleErr)
	}
	local, f := w.attestLocal(ctx, oracle)
	switch {
	case f == nil:
		return proof{encoder: local, dialect: fmt.Sprintf("%p", local)}, nil
	case f.step != stepTokens || f.inconclusive:
		return proof{}, f
	case oracle == nil:
		return proof{}, fail(stepTokens, f.advice, "%s; and %s", f.reason, oracleErr)
	}
	remote := proof{encoder: oracle, dialect: fmt.Sprint(w.kind, " ", oracle, " ", w.model.ID)}
	if f.reason != errNoTokenizer.Error() {
		remote.note = "tokens come from the engine, because " + f.reason
	}
	if f = w.probe(ctx, oracle, false); f != nil && f.step == stepTokens {
		_, f.advice = prompt.TokenRoutes(w.kind)
	}
	return remote, f
}

// attestLocal tries each way in which the engine may render the model's own template.
func (w *watch) attestLocal(ctx context.Context, oracle prompt.Encoder) (prompt.Encoder, *failure) {
	const advice = "give --tokenizer the folder or hub id of the very tokenizer and chat template that the engine uses"
	model, err := w.attestor.models.find(ctx, w.attestor.current().Tokenizers, w.model)
	if err != nil {
		return nil, fail(stepTokens, advice, "%.300s", err)
	}
	w.mu.Lock()
	if time.Since(w.distrustedAt) > w.attestor.current().Interval {
		w.distrusted = nil // It gets another chance.
	}
	distrusted := w.distrusted
	w.mu.Unlock()
	encoders := model.Encoders(w.kind)
	if oracle != nil && slices.Contains(encoders, distrusted) {
		return nil, fail(stepTokens, advice, "our counts of real requests differed from the engine's")
	}
	var first *failure
	for _, encoder := range encoders {
		f := w.compareTokens(ctx, encoder, oracle)
		if f == nil {
			// With no oracle, only the engine's counts and events can vouch for each trial.
			f = w.probe(ctx, encoder, oracle == nil)
		}
		if f == nil || f.step != stepTokens || f.inconclusive {
			return encoder, f
		}
		first = cmp.Or(first, f)
	}
	first.advice = advice
	return nil, first
}

// compareTokens passes over the trials that the engine itself refuses, such as tools where it has no parser.
func (w *watch) compareTokens(ctx context.Context, encoder, oracle prompt.Encoder) *failure {
	if oracle == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	for _, t := range trials {
		body := t.body(w.model.ID, "You answer in one word.")
		theirs, err := oracle.Encode(ctx, t.api, body, nil)
		if errors.Is(err, prompt.ErrUnsupported) {
			continue
		}
		if err != nil {
			return inconclusive(stepTokens, err)
		}
		ours, err := encoder.Encode(ctx, t.api, body, nil)
		if err != nil {
			return fail(stepTokens, "", "we cannot tokenize %s: %.300s", t.name, err)
		}
		if !slices.Equal(ours.IDs, theirs.IDs) {
			at := 0
			for at < min(len(ours.IDs), len(theirs.IDs)) && ours.IDs[at] == theirs.IDs[at] {
				at++
			}
			return fail(stepTokens, "", "our tokens for %s differ from the engine's, from token %d of its %d", t.name, at, len(theirs.IDs))
		}
	}
	return nil
}

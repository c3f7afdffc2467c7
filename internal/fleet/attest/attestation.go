package attest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/prompt"
)

const (
	tokenizerAdvice = "give --tokenizer the folder or hub id of the very tokenizer and chat template that the engine uses"
	templateCause   = "the tokenizer is right, so the engine probably has its own --chat-template, its own default arguments for it, or a renderer that uses no template, as vLLM has for gpt-oss and Mistral"
	templateAdvice  = "if the engine has a template, save it as chat_template.jinja in a copy of the tokenizer's folder, and give that folder to --tokenizer"
	uncheckedNote   = "a repeated prompt showed no cached tokens, so predictions go unchecked (vLLM: --enable-prompt-tokens-details; SGLang: --enable-cache-report)"
)

// apiResult is what attestation found for one API: an encoding, or the failure that leaves it without one. Each is
// attested by itself, since a template can be wrong where the tokenizer is right, and a conversion where both are.
type apiResult struct {
	encoding routing.Encoding
	failure  *failure
	// localFailure says why the tokens come from the engine, if a local tokenizer was tried.
	localFailure *failure
	// hidesHits is set if the API's replies do not count cached tokens, whatever those of chats do.
	hidesHits bool
}

// attestation is one round of checks on a replica.
type attestation struct {
	*watch
	// reference asks the engine for its own tokens. If it is nil, noReference says why.
	reference   prompt.Encoder
	noReference error
	lastProbe   sentProbe
	keysMatch   bool // a probe has come back in every rank's events

	results     [len(inference.APIs)]apiResult
	reportsHits bool
}

// run attests chats and completions. It returns a failure only if that concerns the whole replica.
func (a *attestation) run(ctx context.Context) *failure {
	if f := a.checkEvents(ctx); f != nil {
		return f
	}
	askCtx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	a.reference, a.noReference = prompt.Remote(askCtx, a.replica.Client(), a.kind, a.model.ID)
	if a.noReference != nil && !errors.Is(a.noReference, prompt.ErrNoRoute) {
		return inconclusive(stepTokens, a.noReference)
	}
	for i, api := range inference.APIs {
		if isConverted(api) {
			continue
		}
		a.results[i] = a.findEncoding(ctx, i)
		if f := a.results[i].failure; f != nil && (f.inconclusive || f.step == stepEvents) {
			return f
		}
	}
	chat, completions := &a.results[0], &a.results[1]
	if chat.failure != nil && completions.failure != nil {
		return chat.failure
	}
	routeIsWrong := chat.failure != nil && a.reference != nil // Then no template would help.
	// Completions use no template, so if they are tokenized rightly in process, the template is what differs.
	if f := cmp.Or(chat.localFailure, chat.failure); f != nil && f.step == stepTokens && completions.isLocal() && !routeIsWrong {
		f.reason += "; " + templateCause
		f.advice = templateAdvice
	}
	a.reportsHits = a.repeat(ctx, a.lastProbe).HasCached
	return nil
}

func (r *apiResult) isLocal() bool { return r.failure == nil && r.encoding.Group == "" }

// findEncoding finds an encoder that gives the engine's own tokens for an API, and whose keys come back in its events.
func (a *attestation) findEncoding(ctx context.Context, i int) apiResult {
	api := inference.APIs[i]
	local, f := a.findLocal(ctx, api, a.suspectEncoder(i))
	switch {
	case f == nil:
		return apiResult{encoding: routing.Encoding{Encoder: local}}
	case f.step != stepTokens || f.inconclusive:
		return apiResult{failure: f}
	case a.reference == nil:
		return apiResult{failure: fail(stepTokens, f.advice, "%s; and %s", f.reason, a.noReference)}
	}
	remote := apiResult{encoding: routing.Encoding{Encoder: a.reference, Group: fmt.Sprint(a.kind, " ", a.reference, " ", a.model.ID)}}
	if f.reason != errNoTokenizer.Error() {
		remote.localFailure = f
	}
	if f := a.probe(ctx, api, a.reference); f != nil {
		if f.step == stepTokens {
			_, f.advice = prompt.TokenRoutes(a.kind)
		}
		return apiResult{failure: f}
	}
	return remote
}

// findLocal tries each way in which the engine may render the model's own template.
func (a *attestation) findLocal(ctx context.Context, api inference.API, suspect prompt.Encoder) (prompt.Encoder, *failure) {
	model, err := a.attestor.models.find(ctx, a.attestor.current().Tokenizers, a.model)
	if err != nil {
		return nil, fail(stepTokens, tokenizerAdvice, "%.300s", err)
	}
	encoders := model.Encoders(a.kind)
	if a.reference != nil && slices.Contains(encoders, suspect) {
		return nil, fail(stepTokens, tokenizerAdvice, "our counts of real requests differed from the engine's")
	}
	if api == inference.Completions {
		encoders = encoders[:1] // They differ only in how they render a chat.
	}
	var first *failure
	for _, encoder := range encoders {
		f := a.compareTokens(ctx, api, encoder)
		if f == nil {
			f = a.probe(ctx, api, encoder)
		}
		if f == nil || f.step != stepTokens || f.inconclusive {
			return encoder, f
		}
		first = cmp.Or(first, f)
	}
	first.advice = tokenizerAdvice
	return nil, first
}

// compareTokens passes over the trials that the engine itself refuses, such as tools where it has no parser.
func (a *attestation) compareTokens(ctx context.Context, api inference.API, encoder prompt.Encoder) *failure {
	if a.reference == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	list := trials[api]
	if api == inference.Chat {
		list = slices.Concat(list, agentChats)
	}
	for i, t := range list {
		body := t.body(a.model.ID, "You answer in one word.", "")
		theirs, err := a.reference.Encode(ctx, api, body, nil)
		// SGLang answers 500 where a template trips over a chat, as some do over an agent's.
		tripped := i >= len(trials[api]) && engine.StatusOf(err) == http.StatusInternalServerError
		if tripped || errors.Is(err, prompt.ErrUnsupported) {
			continue
		}
		if err != nil {
			return inconclusive(stepTokens, err)
		}
		ours, err := encoder.Encode(ctx, api, body, nil)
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

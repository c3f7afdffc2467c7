package prompt

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// maxCalls bounds the tokenize calls in flight to one engine. An engine tokenizes in the process that also serves
// its requests, so a queue of calls would slow those down.
const maxCalls = 16

// ErrNoRoute is wrapped by [Remote] if the engine has no route that returns a chat's tokens.
var ErrNoRoute = errors.New("the engine does not tell a chat's tokens")

// A TokenClient makes HTTP calls to one engine's token routes.
type TokenClient interface {
	// Tokens posts body to path, and appends the token ids in the reply to ids. If the engine answers
	// with an error status, the error has a method StatusCode() int that returns it.
	Tokens(ctx context.Context, path string, body []byte, ids []uint32) ([]uint32, error)
}

// statusOf returns the HTTP status behind a TokenClient's error, or 0 if the engine gave none.
func statusOf(err error) int {
	var refusal interface{ StatusCode() int }
	if errors.As(err, &refusal) {
		return refusal.StatusCode()
	}
	return 0
}

// remote is the Encoder that asks an engine for tokens.
type remote struct {
	client TokenClient
	route  TokenRoute
	model  raw
	calls  chan struct{}
}

// Remote returns an Encoder that asks an engine for the tokens of model's prompts. It sends a short trial chat to
// each of the engine's [TokenRoutes], and uses the first that answers.
func Remote(ctx context.Context, client TokenClient, kind inference.Engine, model string) (Encoder, error) {
	const trial = `{"messages":[{"role":"user","content":"Hello"}],"max_tokens":1}`
	name, _ := jsontext.AppendQuote(nil, model) // It came in JSON, so it is valid UTF-8.
	routes, remedy := TokenRoutes(kind)
	var answers strings.Builder
	for _, route := range routes {
		r := &remote{client: client, route: route, model: name, calls: make(chan struct{}, maxCalls)}
		_, err := r.Encode(ctx, inference.Chat, []byte(trial), nil)
		if err == nil {
			return r, nil
		}
		status := statusOf(err)
		if status/100 != 4 && status != http.StatusNotImplemented || status == http.StatusUnauthorized || isTransient(status) {
			return nil, err // The route may exist, so do not settle for a less accurate one.
		}
		fmt.Fprintf(&answers, "%s answered %d; ", route.Chat, status)
	}
	return nil, fmt.Errorf("%w: %s%s", ErrNoRoute, answers.String(), remedy)
}

// Renders reports whether an Encoder from [Remote] takes that API's requests as they are, with no need of [Converters].
func Renders(encoder Encoder, api inference.API) bool {
	r, ok := encoder.(*remote)
	return ok && (api == inference.Messages && r.route.Messages != "" || api == inference.Responses && r.route.Responses != "")
}

func (r *remote) String() string { return r.route.Name }

func (r *remote) Encode(ctx context.Context, api inference.API, body []byte, into []uint32) (Tokens, error) {
	switch api {
	case inference.Messages:
		return r.render(ctx, r.route.Messages, "messages", body, into)
	case inference.Responses:
		return r.render(ctx, r.route.Responses, "input", body, into)
	}
	req, err := readRequest(api, body)
	if err != nil {
		return Tokens{}, err
	}
	prompt, only := req.firstPrompt()
	switch {
	case api == inference.Completions && !prompt.isString():
		ids, err := appendIDs(into[:0], prompt)
		return Tokens{IDs: ids, Whole: only}, err
	case len(body) > maxText:
		return Tokens{}, errTooLong
	case api == inference.Completions:
		tokens, err := r.ask(ctx, r.route.Text, r.payload().with("prompt", prompt).with("add_special_tokens", req.addSpecialTokens), into)
		tokens.Whole = only
		return tokens, err
	case r.route.Partial:
		return r.encodeChat(ctx, &req, into)
	case slices.ContainsFunc(req.messages, hasMedia):
		return Tokens{}, errMedia
	}
	return r.ask(ctx, r.route.Chat, r.payload().withMembers(body, "model", "stream", "stream_options"), into)
}

var errMedia = unsupported("the engine would fetch and decode its media twice")

// encodeChat writes the chat anew, from the fields that decide its prompt.
func (r *remote) encodeChat(ctx context.Context, req *request, into []uint32) (Tokens, error) {
	switch {
	case req.size > maxText:
		return Tokens{}, errTooLong
	case slices.ContainsFunc(req.messages, hasMedia):
		return Tokens{}, errMedia
	case !r.route.Partial:
		return r.ask(ctx, r.route.Chat, req.write(r.payload()), into)
	case !req.translatable():
		return Tokens{}, unsupported("the engine's tokenize route ignores tool_choice and response_format")
	}
	return r.ask(ctx, r.route.Chat, translate(r.payload(), req), into)
}

// render sends a request as it is to the engine's route for its API. The member called list holds its conversation.
func (r *remote) render(ctx context.Context, path, list string, body []byte, into []uint32) (Tokens, error) {
	switch {
	case path == "":
		return Tokens{}, unsupported("the engine has no route for the tokens of its API")
	case len(body) > maxText:
		return Tokens{}, errTooLong
	}
	var items [][]byte
	payload := r.payload()
	for key, value := range openai.MembersAndElements(body, list, len(body), &items) {
		if err := checkField(key, value); err != nil {
			return Tokens{}, err
		}
		if string(key) != "model" && string(key) != "stream" {
			payload = payload.append(string(key), value)
		}
	}
	if slices.ContainsFunc(items, func(item []byte) bool { return namesMedia(item, 0) }) {
		return Tokens{}, errMedia
	}
	return r.ask(ctx, path, payload, into)
}

func (r *remote) payload() object { return object(nil).with("model", r.model) }

func (r *remote) ask(ctx context.Context, path string, payload object, into []uint32) (Tokens, error) {
	select {
	case r.calls <- struct{}{}:
		defer func() { <-r.calls }()
	default:
		return Tokens{}, ErrBusy
	}
	ids, err := r.client.Tokens(ctx, path, payload.close(), into[:0])
	if isRequestError(statusOf(err)) {
		err = fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	return Tokens{IDs: ids, Whole: true}, err
}

// isRequestError reports whether a status is caused by one request's body, rather than by the route, the key or
// the load.
func isRequestError(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed:
		return false
	}
	return status/100 == 4 && !isTransient(status)
}

func isTransient(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
}

// hasMedia reports whether a chat's message may hold anything but text.
func hasMedia(message []byte) bool {
	for key, value := range openai.Members(message) {
		if string(key) != "content" && bytes.IndexByte(key, '\\') < 0 { // Escapes may spell "content".
			continue
		}
		for part := range openai.Elements(value) {
			if isMedia(part) && !isReference(part) {
				return true
			}
		}
	}
	return false
}

// namesMedia is hasMedia for a turn of the Messages API or an item of the Responses API, whose parts nest.
func namesMedia(item raw, depth int) bool {
	for key, value := range openai.Members(item) {
		if isMediaKey(key) && string(key) != "data" || bytes.IndexByte(key, '\\') >= 0 { // "data" is redacted thinking.
			return true
		}
		if string(key) != "content" && string(key) != "output" {
			continue
		}
		for part := range openai.Elements(value) {
			if depth == maxContentDepth || namesMedia(part, depth+1) {
				return true
			}
		}
	}
	return false
}

// Package resume continues a streamed answer on another replica, so that its client sees one whole answer.
//
// The new replica is given the prompt and most of what the client has had, and generates the last of that again. Where
// a request does not allow this, it generates all of it again. Either way, what it repeats is checked before the client is sent more.
//
// The package opens no connection. Its requests go through a [Sender].
package resume

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/routing/prompt"
)

// ErrUnfaithful is wrapped by the errors that say why no replica can give the rest of an answer. They never quote it.
var ErrUnfaithful = errors.New("the answer cannot be continued faithfully")

var (
	errUnknownPart   = unfaithful("it has more than text, reasoning and tool calls")
	errCallReopened  = unfaithful("a tool call goes on after its end")
	errUnknownPrompt = unfaithful("the tokens of its prompt are not known")
)

func unfaithful(why string) error { return fmt.Errorf("%w: %s", ErrUnfaithful, why) }

func isUnfaithful(err error) bool { return errors.Is(err, ErrUnfaithful) }

// asUnfaithful tells an engine that cannot tokenize a request from one that has failed.
func asUnfaithful(err error) error {
	if errors.Is(err, prompt.ErrUnsupported) || errors.Is(err, prompt.ErrNoRoute) {
		return errUnknownPrompt
	}
	return err
}

// A RefusalError is an engine's answer with a status of 400 or more.
type RefusalError int

func (r RefusalError) Error() string { return fmt.Sprintf("the engine answered %d", int(r)) }

// StatusCode returns the status.
func (r RefusalError) StatusCode() int { return int(r) }

// refused reports whether an engine has turned down one request, and may take another.
func refused(err error) bool {
	status, ok := errors.AsType[RefusalError](err)
	return ok && (status/100 == 4 && status != http.StatusTooManyRequests || status == http.StatusNotImplemented)
}

// Request is the request whose answer is to go on. It has one choice.
type Request struct {
	API    inference.API
	Engine inference.Engine
	Path   string
	// Body is a well-formed JSON object, and Model the name that the engines have for its model.
	Body  []byte
	Model string
	// Delivered has whole events, but not the stream's last.
	Delivered *Log
	// Optional says that the first stream could go on, so that it is not worth generating more than a word again.
	Optional bool
}

// A Sender posts JSON to replicas of the request's engine that have the same weights. An engine's error status is a [RefusalError].
type Sender interface {
	// Post returns the body of the reply.
	Post(ctx context.Context, path string, body []byte) ([]byte, error)
	// Stream writes a streamed answer to out, and returns its usage. It leaves out events that tell of a failure,
	// and returns an error unless the answer is whole.
	Stream(ctx context.Context, path string, body []byte, out io.Writer) (inference.Usage, error)
}

// Run writes the rest of the stream to out, and returns the usage of the whole answer if it has been told.
// After an error, out has had whole events that are true to the answer, and a further Run can go on from those.
func Run(ctx context.Context, r *Request, sender Sender, out io.Writer) (inference.Usage, error) {
	delivered, err := readAnswer(r.API, r.Delivered)
	if err == nil {
		err = r.refusal()
	}
	if err != nil {
		return inference.Usage{}, err
	}
	j := &job{Request: r, delivered: delivered, sender: sender, out: out}
	if delivered.finished && (delivered.hasUsage || !raw(r.Body).get("stream_options", "include_usage").isSet()) {
		return inference.Usage{}, newSplice(delivered, r.API, delivered.end(), out).send(update{last: true}, nil)
	}
	err = j.run(ctx)
	return j.usage, err
}

type job struct {
	*Request
	delivered *answer
	sender    Sender
	out       io.Writer
	continuer *continuer // nil until one is needed
	usage     inference.Usage
}

// run goes on from the answer's last word. If a sample picks another word there, it goes on
// from the answer's very end. If neither can be done, the whole answer is generated again.
func (j *job) run(ctx context.Context) error {
	a, stops := j.delivered, j.stops()
	var at checkpoint
	mayAppend := j.mayAppend() && !a.reordered
	if mayAppend {
		at = a.lastWord(stops)
	}
	if j.Optional && (!mayAppend || len(a.calls) > 0) {
		return unfaithful("it would have to be generated again")
	}
	s, err := j.try(ctx, at)
	// A sample may also end with no text at all. Content that is then taken for reasoning is still noticed.
	parses := s.parsed || !s.seen && s.reader != nil && a.lastKind() == content
	if mayAppend && s.mayTryAnother(err) && parses && at != a.end() && a.endsCleanly(stops) {
		s, err = j.try(ctx, a.end())
	}
	if at != (checkpoint{}) && !j.Optional && s.mayTryAnother(err) {
		_, err = j.try(ctx, checkpoint{})
	}
	return err
}

func (j *job) continuation(ctx context.Context, at checkpoint) (next continuation, err error) {
	if at == (checkpoint{}) {
		return continuation{api: j.API, path: j.Path, body: j.unstored()}, nil
	}
	if j.continuer == nil {
		if j.continuer, err = newContinuer(ctx, j.Request, j.delivered, j.sender); err != nil {
			return next, err
		}
	}
	return j.continuer.from(ctx, j.delivered, at)
}

func (j *job) try(ctx context.Context, at checkpoint) (*splice, error) {
	s := newSplice(j.delivered, j.API, at, j.out)
	next, err := j.continuation(ctx, at)
	if errors.Is(err, errNoTokenLeft) && !s.lags() && !j.Optional {
		return s, j.endAtLimit(s, next.shift)
	}
	if err == nil && at != (checkpoint{}) && !s.tellsAFreshStart() {
		err = j.continuer.checkPrompt(ctx, next)
	}
	if err != nil {
		return s, err
	}
	s.source, s.reader, s.shift = next.api, formatOf(next.api), next.shift
	usage, err := j.sender.Stream(ctx, next.path, next.body, s)
	j.usage = next.shift.counts(usage)
	if s.err != nil {
		return s, s.err
	}
	if err == nil && !s.ended { // Some servers end a chat's stream at its finish reason.
		err = s.take(raw(done))
	}
	return s, err
}

// endAtLimit ends an answer whose client has had all the tokens that its limit allows.
func (j *job) endAtLimit(s *splice, shift shift) error {
	s.source, s.reader, s.shift = inference.Chat, formatOf(inference.Chat), shift
	usage := object("prompt_tokens", shift.prompt, "completion_tokens", 0, "prompt_tokens_details", object("cached_tokens", shift.cached))
	if j.Engine == inference.SGLang {
		usage = usage.with(set("reasoning_tokens", 0))
	}
	j.usage = shift.counts(openai.ReadUsage(usage, inference.Chat))
	events := []raw{object("choices", []raw{object("index", 0, "finish_reason", "length")})}
	if j.API == inference.Messages || j.API == inference.Responses || raw(j.Body).get("stream_options", "include_usage").isSet() {
		events = append(events, object("usage", usage))
	}
	for _, event := range append(events, raw(done)) {
		if err := s.take(event); err != nil {
			return err
		}
	}
	return nil
}

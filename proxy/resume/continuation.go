package resume

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/routing/prompt"
)

const chatPath = "/v1/chat/completions"

// reasoningMarks are the pairs of tokens between which models reason.
var reasoningMarks = [...][2]string{
	{"<think>", "</think>"}, {"[THINK]", "[/THINK]"}, {"<seed:think>", "</seed:think>"}, {"<mm:think>", "</mm:think>"},
}

// markedWithin is how near the end of a prompt its template opens the reasoning, if it does, in tokens.
const markedWithin = 4

var errNoTokenLeft = unfaithful("its text leaves no token of its limit")

// continuer makes requests whose prompt is the client's, followed by the start of its answer.
//
// vLLM takes such a prompt as token ids on all four routes. SGLang takes ids for a completion, and a chat's last message as raw text after the
// prompt. Its Messages and Responses routes can do neither, so those requests are made into the chat that it would make of them.
type continuer struct {
	*Request
	sender Sender

	usage inference.Usage // of the client's prompt
	ids   []uint32        // nil for a chat on SGLang that has media
	chat  raw             // the request as a chat, on SGLang
	marks [2]string       // around reasoning; the first is empty if the prompt has it
}

// continuation is a request for the rest of an answer.
type continuation struct {
	api   inference.API
	path  string
	body  raw
	shift shift
}

func newContinuer(ctx context.Context, r *Request, delivered *answer, sender Sender) (*continuer, error) {
	c := &continuer{Request: r, sender: sender}
	if err := c.countPrompt(ctx, delivered); err != nil {
		return nil, err
	}
	if err := c.findPrompt(ctx); err != nil {
		return nil, err
	}
	if delivered.texts[reasoning].Len() > 0 {
		if err := c.findMarks(ctx); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// countPrompt has the engine answer the request with one token, unless the stream has told the prompt's
// length. That length proves our tokens to be the engine's, and the prefill serves the continuation too.
func (c *continuer) countPrompt(ctx context.Context, delivered *answer) (err error) {
	if c.usage = openai.ReadUsage(delivered.usage, c.API); c.usage.Prompt > 0 {
		if !c.usage.HasCached {
			c.usage.Cached = c.usage.Prompt
		}
		return nil
	}
	c.usage, err = c.trial(ctx, continuation{api: c.API, path: c.Path, body: c.unstored()})
	return err
}

// checkPrompt requires that the engine puts the start of the answer in a continuation's prompt. vLLM silently ignores token
// ids for some requests, such as those with a content part that is not plain text, and its older versions do for all.
func (c *continuer) checkPrompt(ctx context.Context, next continuation) error {
	if c.API == inference.Completions {
		return nil
	}
	usage, err := c.trial(ctx, next)
	if err == nil && usage.Prompt <= c.usage.Prompt {
		return unfaithful("the engine ignores the start of the answer")
	}
	return err
}

// trial returns the usage of a request for one token.
func (c *continuer) trial(ctx context.Context, r continuation) (inference.Usage, error) {
	body := withLimit(r.api, r.body, 1, math.MaxInt32).with(set("stream", falsehood), openai.Remove("stream_options"))
	reply, err := c.sender.Post(ctx, r.path, body)
	usage := openai.ReadUsage(raw(reply).get("usage"), r.api)
	if err == nil && usage.Prompt == 0 {
		return usage, unfaithful("the engine does not count the prompt")
	}
	return usage, err
}

// Tokens implements prompt.TokenClient.
func (c *continuer) Tokens(ctx context.Context, path string, body []byte, ids []uint32) ([]uint32, error) {
	reply, err := c.sender.Post(ctx, path, body)
	if err != nil {
		return nil, err
	}
	return openai.ReadTokens(reply, ids)
}

// findPrompt tries each way to get the prompt's tokens until their number is right.
func (c *continuer) findPrompt(ctx context.Context) error {
	encoder, err := prompt.Remote(ctx, c, c.Engine, c.Model)
	if err != nil {
		return asUnfaithful(err)
	}
	api, bodies, encoders := c.API, [][]byte{c.Body}, []prompt.Encoder{encoder}
	switch converted := api == inference.Messages || api == inference.Responses; {
	case converted && c.Engine == inference.SGLang:
		api, bodies = inference.Chat, c.asChats()
	case converted && !prompt.Renders(encoder, api):
		encoders = prompt.Converters(encoder, c.Engine, api)
	}
	for _, body := range bodies {
		for _, encoder := range encoders {
			tokens, err := encoder.Encode(ctx, api, body, nil)
			found := err == nil && tokens.Whole && len(tokens.IDs) == c.usage.Prompt
			if found {
				c.ids = tokens.IDs
			}
			if c.Engine == inference.SGLang && api == inference.Chat && (found || c.API == inference.Chat) {
				c.chat = body
				return c.checkLastMessage()
			}
			if found {
				return nil
			}
			if err = asUnfaithful(err); err != nil && !refused(err) && !isUnfaithful(err) {
				return err
			}
		}
	}
	return errUnknownPrompt
}

func (c *continuer) checkLastMessage() error {
	messages := c.chat.get("messages").elements()
	if len(messages) == 0 || messages[len(messages)-1].get("role").text() == "assistant" {
		return unfaithful("its last message is the assistant's")
	}
	return nil
}

// asChats returns the chats that SGLang may make of the request, with its sampling settings.
func (c *continuer) asChats() (chats [][]byte) {
	body := raw(c.Body)
	isPlain := func(tool raw) bool { return c.API == inference.Messages || tool.get("type").text() == "function" }
	if tools := body.get("tools").elements(); len(slices.DeleteFunc(tools, isPlain)) > 0 {
		return nil // The engine turns calls of other tools back into items of their own types.
	}
	changes := []openai.Change{
		set("model", c.Model), set("stream", truth), set("stream_options", object("include_usage", truth)), set("stop", body.get("stop").or(body.get("stop_sequences"))),
	}
	for _, key := range [...]string{"temperature", "top_p", "top_k", "min_p", "cache_salt", "priority"} {
		changes = append(changes, set(key, body.get(key)))
	}
	if body.get("tool_choice", "disable_parallel_tool_use").isSet() || string(body.get("parallel_tool_calls")) == "false" {
		changes = append(changes, set("parallel_tool_calls", falsehood))
	}
	for _, chat := range prompt.Chats(c.Engine, c.API, c.Body) {
		chats = append(chats, raw(chat).with(changes...))
	}
	return chats
}

func (c *continuer) tokenize(ctx context.Context, text string) ([]uint32, error) {
	if text == "" {
		return nil, nil
	}
	return c.Tokens(ctx, "/tokenize", object("model", c.Model, "prompt", text, "add_special_tokens", falsehood), nil)
}

// findMarks takes the first pair that the model has as tokens of their own.
func (c *continuer) findMarks(ctx context.Context) error {
	for _, marks := range reasoningMarks {
		ids, err := c.tokenize(ctx, marks[0]+marks[1])
		if err != nil {
			return asUnfaithful(err)
		}
		if len(ids) != 2 || c.ids == nil {
			continue
		}
		c.marks = marks
		if slices.Contains(c.ids[max(len(c.ids)-markedWithin, 0):], ids[0]) {
			c.marks[0] = ""
		}
		return nil
	}
	return unfaithful("the marks around its reasoning are not known")
}

// from makes the request that goes on from a checkpoint.
func (c *continuer) from(ctx context.Context, delivered *answer, at checkpoint) (continuation, error) {
	thought, text := delivered.texts[reasoning].String()[:at[reasoning]], delivered.texts[content].String()[:at[content]]
	marks := 0
	if delivered.texts[reasoning].Len() > 0 {
		if c.marks[0] != "" {
			thought, marks = c.marks[0]+thought, marks+1
		}
		if !delivered.mayReason() {
			thought, marks = thought+c.marks[1], marks+1
		}
	}
	next := continuation{api: c.API, path: c.Path, body: c.unstored(), shift: shift{prompt: c.usage.Prompt, cached: c.usage.Cached}}
	generated, err := c.tokenize(ctx, thought+text)
	next.shift.output, next.shift.reasoning = len(generated), len(generated)
	if text != "" && err == nil {
		var ids []uint32
		ids, err = c.tokenize(ctx, thought)
		next.shift.reasoning = len(ids)
	}
	if c.Engine == inference.VLLM { // SGLang counts the marks as reasoning, and vLLM does not.
		next.shift.reasoning -= marks
	}
	limit := c.limit()
	switch {
	case err != nil:
		return next, asUnfaithful(err)
	case limit < 0:
		return next, unfaithful("its limit is not a whole number")
	case limit > 0 && len(generated) >= limit:
		next.shift.output = limit
		return next, errNoTokenLeft
	case c.chat != nil:
		messages := append(c.chat.get("messages").elements(), object("role", "assistant", "content", thought+text))
		next.body = c.chat.with(set("messages", messages), set("continue_final_message", truth))
		if c.API != inference.Chat {
			next.api, next.path = inference.Chat, chatPath
		}
	case c.API == inference.Completions:
		next.body = next.body.with(set("prompt", idList(c.ids, generated)))
	default:
		next.body = next.body.with(openai.Merge("kv_transfer_params", object("prompt_token_ids", idList(c.ids, generated))))
	}
	next.body = withLimit(next.api, next.body, max(limit-len(generated), 0), len(generated))
	return next, nil
}

func idList(lists ...[]uint32) raw {
	var out strings.Builder
	separator := "["
	for _, id := range slices.Concat(lists...) {
		out.WriteString(separator)
		out.WriteString(strconv.FormatUint(uint64(id), 10))
		separator = ","
	}
	return raw(out.String() + "]")
}

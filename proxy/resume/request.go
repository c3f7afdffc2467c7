package resume

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// limitKeys hold the most tokens of an answer, in one API or another.
var limitKeys = [...]string{"max_completion_tokens", "max_output_tokens", "max_tokens"}

// usualCompletion is the limit of a completion that gives none.
const usualCompletion = 16

// startOnly lists the fields with which an answer depends on where it began, so that it can only be generated again from there.
var startOnly = []string{
	// A grammar cannot be entered in the middle.
	"structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar", "json_schema", "regex", "ebnf", "structural_tag",
	// These treat the answer's tokens differently from the prompt's, or count from its start.
	"presence_penalty", "frequency_penalty", "bad_words", "repetition_detection", "use_beam_search", "best_of",
	"logits_processors", "custom_logit_processor", "custom_params", "vllm_xargs", "sampling_params",
	// The client sees tokens, and not only their text.
	"logprobs", "top_logprobs", "prompt_logprobs", "return_token_ids", "echo",
	// The answer does not simply follow the prompt.
	"suffix", "continue_final_message", "truncate_prompt_tokens", "input_ids", "prompt_embeds",
}

// refusal says why not even the same request sent again could continue the answer, or returns nil.
func (r *Request) refusal() error {
	body := raw(r.Body)
	if r.API != inference.Responses {
		return nil
	}
	logprobs := body.get("top_logprobs").isSet() || bytes.Contains(body.get("include"), []byte("logprobs"))
	if logprobs || body.get("background").isSet() || body.get("conversation") != nil {
		return unfaithful("it is a response with logprobs, in the background or in a conversation")
	}
	return nil
}

// mayAppend reports whether the start of the answer can be made the end of the prompt.
func (r *Request) mayAppend() bool {
	body := raw(r.Body)
	isSet := func(key string) bool { return body.get(key).isSet() }
	isPlain := func(format raw) bool { return format == nil || format.get("type").text() == "text" }
	choice := body.get("tool_choice")
	if r.API == inference.Messages {
		choice = choice.get("type")
	}
	switch {
	case r.Engine != inference.VLLM && r.Engine != inference.SGLang, slices.ContainsFunc(startOnly, isSet):
		return false
	case !isPlain(body.get("response_format")) || !isPlain(body.get("text", "format")) || !isPlain(body.get("output_config", "format")):
		return false
	case choice != nil && choice.text() != "auto" && choice.text() != "none":
		return false
	case body.get("seed") != nil && string(body.get("temperature")) != "0" && string(body.get("temperature")) != "0.0":
		return false // The seed promises one answer.
	case string(body.get("include_reasoning")) == "false" || body.get("thinking", "display").text() == "omitted":
		return false
	case r.API == inference.Completions && body.get("logprobs") != nil:
		return false // Even 0 asks for them.
	case r.Engine == inference.SGLang:
		penalty := string(body.get("repetition_penalty")) // vLLM's covers the prompt too.
		return penalty == "" || penalty == "1" || penalty == "1.0"
	default:
		return true
	}
}

func (r *Request) stops() (stops []string) {
	list := raw(r.Body).get("stop").or(raw(r.Body).get("stop_sequences"))
	for _, stop := range append(list.elements(), list) {
		if text := stop.text(); text != "" {
			stops = append(stops, text)
		}
	}
	return stops
}

// limit returns the most tokens that the answer may have, or 0 if the engine decides. It is -1 if that is not a plain number.
func (r *Request) limit() int {
	for _, key := range limitKeys {
		if value := raw(r.Body).get(key); value != nil && openai.LimitsOutput(r.API, key) {
			return cmp.Or(value.count(), -1)
		}
	}
	if r.API == inference.Completions {
		return usualCompletion
	}
	return 0
}

// withLimit returns a body of that API which allows so many tokens more, after so many have been generated. A limit of 0 is none.
func withLimit(api inference.API, body raw, limit, generated int) raw {
	var changes []openai.Change
	if limit > 0 {
		key := "max_tokens"
		if api == inference.Responses {
			key = "max_output_tokens"
		}
		changes = append(changes, set(key, limit), replace("max_completion_tokens", limit))
	}
	if least := body.get("min_tokens"); least != nil {
		changes = append(changes, set("min_tokens", max(least.count()-generated, 0)))
	}
	if thinking := body.get("thinking"); limit > 0 && thinking.get("budget_tokens").count() >= limit {
		changes = append(changes, set("thinking", thinking.with(set("budget_tokens", limit-1)))) // vLLM wants it below the limit.
	}
	return body.with(changes...)
}

// unstored is the request's body, but a new response is not stored, since it would have another id and only the answer's end.
func (r *Request) unstored() raw {
	if r.API == inference.Responses {
		return raw(r.Body).with(set("store", falsehood))
	}
	return r.Body
}

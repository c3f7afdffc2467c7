package resume

import (
	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// shift turns the usage of a continuation, whose prompt includes the start of the answer, into that of the client's request.
// The zero value, for a request that was sent again as it was, changes nothing.
type shift struct {
	prompt, cached    int // of the client's request
	output, reasoning int // tokens before the checkpoint
}

func (s shift) counts(u inference.Usage) inference.Usage {
	if s.prompt > 0 && u.Reported {
		u.Prompt, u.Cached, u.Completion = s.prompt, min(u.Cached, s.cached), u.Completion+s.output
	}
	return u
}

func replace(key string, value any) openai.Change { return openai.Replace(key, encode(value)) }

// apply takes a usage object of one API, and returns one of the other.
func (s shift) apply(usage raw, from, to inference.API) raw {
	if usage == nil || s.prompt == 0 {
		return usage
	}
	u := s.counts(openai.ReadUsage(usage, from))
	thought := usage.get("reasoning_tokens").or(usage.get("completion_tokens_details", "reasoning_tokens")).or(usage.get("output_tokens_details", "reasoning_tokens"))
	input, output, reasoningTokens := "input_tokens", "output_tokens", thought.count()+s.reasoning
	switch {
	case to == inference.Chat || to == inference.Completions:
		input, output = "prompt_tokens", "completion_tokens"
	case to == inference.Messages && u.HasCached:
		return object(input, u.Prompt-u.Cached, output, u.Completion, "cache_creation_input_tokens", 0, "cache_read_input_tokens", u.Cached)
	case to == inference.Messages:
		return object(input, u.Prompt, output, u.Completion)
	case from != to:
		usage = object(input+"_details", object("cached_tokens", 0), output+"_details", object("reasoning_tokens", 0))
	}
	changes := []openai.Change{
		set(input, u.Prompt), set(output, u.Completion), set("total_tokens", u.Prompt+u.Completion), replace("reasoning_tokens", reasoningTokens),
	}
	if details := usage.get(input + "_details"); details != nil {
		details = details.with(replace("cached_tokens", u.Cached), replace("created_cache_tokens", 0), replace("cache_write_tokens", 0))
		changes = append(changes, set(input+"_details", details))
	}
	if details := usage.get(output + "_details"); details != nil {
		changes = append(changes, set(output+"_details", details.with(replace("reasoning_tokens", reasoningTokens))))
	}
	return usage.with(changes...)
}

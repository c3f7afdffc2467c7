package pd

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/internal/openai"
)

var (
	one       = []byte("1")
	falsehood = []byte("false")
)

// shape is what decides whether a request can be split.
type shape struct {
	samples bool // it asks for several choices, or searches among several
	prompts int  // of a completion
	// scoresPrompt asks for the prompt's logprobs, which stay with the prefill.
	scoresPrompt bool
	// needsPrompt names a field for which the decoder must have computed the prompt itself, or the same one.
	needsPrompt string
	// needsDecoder names a field that ties the request to the one engine that keeps its response.
	needsDecoder string
}

var shapeKeys = [...]string{
	"n", "best_of", "use_beam_search", "prompt", "prompt_logprobs", "echo", "logprobs", "truncate_prompt_tokens", "previous_response_id", "background",
	"prompt_embeds",
}

func shapeOf(api API, body []byte) (s shape) {
	var v [len(shapeKeys)][]byte
	openai.Pick(body, shapeKeys[:], v[:])
	n, bestOf, beams, prompt, promptLogprobs, echo, logprobs, truncate, previous, background, embeds := v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9], v[10]
	s.samples = overOne(n) || overOne(bestOf) || isTrue(beams)
	s.scoresPrompt = isTrue(echo) && logprobs != nil && string(logprobs) != "false"
	s.prompts = 1
	if api == Completions {
		s.prompts = countPrompts(prompt) + countPrompts(embeds)
	}
	switch {
	case promptLogprobs != nil:
		s.needsPrompt = "prompt_logprobs"
	case number(truncate) < 0: // It cuts to leave room for the output, which the legs limit differently.
		s.needsPrompt = "a negative truncate_prompt_tokens"
	}
	switch {
	case api == Responses && previous != nil:
		s.needsDecoder = "previous_response_id"
	case api == Responses && isTrue(background):
		s.needsDecoder = "background"
	}
	return s
}

// common is the check that all protocols share. One handoff feeds one sequence: more would hang, or strand blocks.
func (s shape) common() error {
	if s.samples {
		return cannotSplit("n or best_of above 1, or beam search")
	}
	if s.scoresPrompt {
		return cannotSplit("echo and logprobs")
	}
	if s.needsDecoder != "" {
		return cannotSplit(s.needsDecoder)
	}
	return nil
}

// sequential is the check of protocols that hand over one prompt's blocks and nothing else.
func (s shape) sequential() error {
	if s.prompts > 1 {
		return cannotSplit("several prompts")
	}
	if s.needsPrompt != "" {
		return cannotSplit(s.needsPrompt)
	}
	return s.common()
}

func cannotSplit(what string) error {
	return errors.New("a request with " + what + " cannot be split into prefill and decode")
}

// plain is a scalar's text, since engines take "3" for 3 and "yes" for true.
func plain(value []byte) string {
	if text, ok := openai.Text(value); ok {
		value = text
	}
	return strings.TrimSpace(string(value))
}

// number is 0 for a field that is absent, and NaN for one that only an engine could read.
func number(value []byte) float64 {
	if value == nil {
		return 0
	}
	n, err := strconv.ParseFloat(plain(value), 64)
	if err != nil {
		return math.NaN()
	}
	return n
}

func overOne(value []byte) bool {
	n := number(value)
	return n > 1 || math.IsNaN(n)
}

func isTrue(value []byte) bool {
	switch strings.ToLower(plain(value)) {
	case "true", "yes", "on", "t", "y":
		return true
	case "false":
		return false // Spares the usual case a failed parse.
	default:
		return number(value) == 1
	}
}

// countPrompts takes a string, a list of token ids, or a list of either.
func countPrompts(prompt []byte) (n int) {
	if prompt == nil {
		return 0
	}
	for element := range openai.Elements(prompt) {
		if element[0] != '"' && element[0] != '[' {
			break
		}
		n++
	}
	return max(n, 1)
}

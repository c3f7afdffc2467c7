package openai

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/inference"
)

// countSequences notes what a top-level member adds to the request's choices or prompts.
// The scan has counted its elements, if it is an array.
func (v *View) countSequences(key, value []byte, elements int) {
	var holdsPrompts bool
	switch string(key) {
	case "n", "best_of", "n_cmpl":
		if v.route.API != inference.Messages && v.route.API != inference.Responses { // Those have no choices.
			v.choices = max(v.choices, readCount(value))
		}
	case "sampling_params":
		if v.route.Name == generatePath {
			// Of a list, the first is enough: SGLang wants the same n for every prompt.
			v.choices = max(v.choices, readCount(Member(bytes.TrimPrefix(value, []byte("[")), "n")))
		}
	case "prompt", "prompt_embeds":
		holdsPrompts = v.route.API == inference.Completions || v.route.API == inference.Other
	case "text", "input_ids":
		holdsPrompts = v.route.Name == generatePath
	case "input", "documents", "text_2": // An engine runs each text to embed or score as a request of its own.
		holdsPrompts = v.route.API == inference.Other && !v.route.NotCacheable
	case "messages":
		holdsPrompts = v.route.Name == batchChatPath
	}
	if holdsPrompts {
		v.prompts = int(min(int64(v.prompts)+int64(countPrompts(value, elements)), math.MaxInt32))
	}
}

// countPrompts tells a list of prompts from one string, or one list of token ids.
func countPrompts(value []byte, elements int) int {
	switch {
	case value[0] == '"':
		return 1
	case elements == 0:
		return 0
	case strings.IndexByte(`"[{`, value[skipSpace(value, 1)]) >= 0:
		return elements
	default:
		return 1
	}
}

// readCount reads a number as the engines' validation does, which takes 2.0 and "2" for 2. It returns 0 for anything else.
func readCount(value []byte) int {
	if string(value) == "null" {
		return 0 // Clients often send it, and ParseFloat's error would be an allocation.
	}
	if text, ok := Text(value); ok {
		value = text
	}
	// A number that is out of range comes back as infinity.
	n, _ := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(string(value)), "_", ""), 64)
	if n >= 1 {
		return int(min(n, math.MaxInt32))
	}
	return 0
}

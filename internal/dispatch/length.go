package dispatch

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/routing/prompt"
)

const (
	// estimateMargin covers text that takes more tokens than its bytes suggest, such as code or Chinese.
	estimateMargin = 2
	// templateTokens is more than a chat template adds to the text of a request.
	templateTokens = 512
)

var outputLimits = []string{"max_tokens", "max_completion_tokens", "max_output_tokens"}

// checkLength keeps a long request to the replicas that it fits. Only a counted prompt is ever refused here:
// one that merely looks too long goes where there is most room, and that engine decides.
func (x *Exchange) checkLength(pool *fleet.Pool) *inference.Error {
	if pool == nil || pool.ShortestContext == 0 || x.Route.Uncached {
		return nil
	}
	output := x.outputLimit()
	if len(x.View.Body)+templateTokens+output <= pool.ShortestContext {
		return nil // A token is at least a byte.
	}
	tokens, counted := x.promptTokens()
	likely := tokens + max(output, 1)
	if !counted {
		tokens = estimateMargin*tokens + templateTokens
	} else if pool.LongestContext > 0 && tokens >= pool.LongestContext {
		return inference.Errorf(http.StatusBadRequest, "context_length_exceeded",
			"The prompt has %d tokens, and the maximum context length of any ready replica is %d.", tokens, pool.LongestContext)
	}
	tokens += max(output, 1)
	if pool.LongestContext > 0 {
		tokens = min(tokens, pool.LongestContext)
	}
	if tokens > pool.ShortestContext {
		x.claim.length, x.claim.likelyLength = tokens, likely
	}
	return nil
}

func (x *Exchange) promptTokens() (tokens int, counted bool) {
	if s := x.claim.survey; s != nil {
		return s.tokens, slices.ContainsFunc(s.readings, func(r reading) bool { return r.whole })
	}
	var sketch prompt.Sketch
	sketch.Read(x.Route.API, "", x.View.Body)
	return sketch.Tokens, false
}

func (x *Exchange) outputLimit() (tokens int) {
	var values [3][]byte
	openai.Pick(x.View.Body, outputLimits, values[:])
	for _, value := range values {
		if n, err := strconv.ParseInt(string(value), 10, 32); err == nil {
			tokens = max(tokens, int(n))
		}
	}
	return tokens
}

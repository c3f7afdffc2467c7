package routing

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/warmgate/warmgate/inference"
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

// resolveLength keeps a long request to the replicas that it fits. Only a prompt whose tokens were counted is
// refused here. One that merely looks too long goes where there is most room, and that engine decides.
func (l *Lease) resolveLength(p *pool) *inference.Error {
	if p == nil || p.shortestContext == 0 || l.request.NotCacheable {
		return nil
	}
	output := outputLimit(l.request.Body)
	if len(l.request.Body)+templateTokens+output <= p.shortestContext {
		return nil // A token is at least a byte.
	}
	tokens, counted := l.promptTokens()
	if counted && p.longestContext > 0 && tokens >= p.longestContext {
		return inference.Errorf(http.StatusBadRequest, "context_length_exceeded",
			"The prompt has %d tokens, and the maximum context length of any ready replica is %d.", tokens, p.longestContext)
	}
	likely := tokens + max(output, 1)
	length := likely
	if !counted {
		length += (estimateMargin-1)*tokens + templateTokens
	}
	if p.longestContext > 0 {
		length = min(length, p.longestContext)
	}
	if length > p.shortestContext {
		l.length, l.likelyLength = length, likely
	}
	return nil
}

func (l *Lease) promptTokens() (tokens int, counted bool) {
	if p := l.prompt; p != nil {
		return p.tokens, slices.ContainsFunc(p.tokenizations, func(t tokenization) bool { return t.whole })
	}
	var sketch prompt.Sketch
	sketch.Read(l.request.API, "", l.request.Body)
	return sketch.Tokens, false
}

func outputLimit(body []byte) (tokens int) {
	var values [3][]byte
	openai.Pick(body, outputLimits, values[:])
	for _, value := range values {
		if n, err := strconv.ParseInt(string(value), 10, 32); err == nil {
			tokens = max(tokens, int(n))
		}
	}
	return tokens
}

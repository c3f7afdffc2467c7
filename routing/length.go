package routing

import (
	"bytes"
	"cmp"
	"math"
	"net/http"
	"slices"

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

// unlimited stands for the context of a replica that has no known limit.
const unlimited = math.MaxInt

// contextRange is the lengths that a pool's replicas take. Those that are down count too, so that
// a request which only they could serve is told to try again, and not that it is too long.
type contextRange struct {
	shortest, longestKnown      int // of the replicas that have a limit
	converged, prefill, decoder int // the longest in each role, or 0 if it has no replica
	measured                    bool
}

func (c *contextRange) add(e *Endpoint) {
	c.measured = c.measured || e.ContextMeasured
	length := cmp.Or(e.MaxContext, unlimited)
	if length != unlimited {
		c.shortest = min(cmp.Or(c.shortest, length), length)
		c.longestKnown = max(c.longestKnown, length)
	}
	switch e.Replica.Role {
	case Prefill:
		c.prefill = max(c.prefill, length)
	case Decode:
		c.decoder = max(c.decoder, length)
	default:
		c.converged = max(c.converged, length)
	}
}

// longest is the most tokens that the pool takes. A disaggregated request must fit in both roles.
func (c *contextRange) longest() int {
	return cmp.Or(max(c.converged, min(c.decoder, cmp.Or(c.prefill, unlimited))), c.prefill)
}

// matters reports whether a request's length can change what becomes of it.
func (c *contextRange) matters() bool {
	return c.shortest > 0 && (c.measured || c.shortest < min(c.longestKnown, c.longest()))
}

// resolveLength keeps a long request to the replicas that it fits. Only a prompt whose tokens were counted is refused
// here, and only by measured limits. Any other that looks too long goes where there is most room, and that engine decides.
func (l *Lease) resolveLength(p *pool) *inference.Error {
	if p == nil || !p.contexts.matters() || l.request.NotCacheable {
		return nil
	}
	shortest, longest := p.contexts.shortest, p.contexts.longest()
	output := l.request.MaxTokens
	if len(l.request.Body)+templateTokens+output <= shortest {
		return nil // A token is at least a byte.
	}
	tokens, counted := l.promptTokens()
	if counted && p.contexts.measured && tokens >= longest {
		return inference.Errorf(http.StatusBadRequest, "context_length_exceeded",
			"The prompt has %d tokens, and the maximum context length of any replica is %d.", tokens, longest)
	}
	likely := min(tokens+max(output, 1), longest)
	length := likely
	if !counted {
		// The margin stops short of the longest context, or a replica with a little more room would get every long request.
		length = max(likely, min(likely+(estimateMargin-1)*tokens+templateTokens, longest-longest/8))
		if mayBeShorter(l.request) {
			likely = 0
		}
	}
	if length > shortest {
		l.length, l.likelyLength, l.promptLength = length, likely, tokens+1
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

var truncationFields, promptFields = []string{"truncate_prompt_tokens", "truncation"}, []string{"prompt", "input"}

// mayBeCut reports whether the request lets the engine cut its prompt.
func mayBeCut(request *Request) bool {
	var values [2][]byte
	openai.Pick(request.Body, truncationFields, values[:])
	return values[0] != nil || string(values[1]) == `"auto"`
}

// mayBeShorter reports whether the context may have to hold less than all of a request's
// text, because the engine may cut the prompt or because there are several.
func mayBeShorter(request *Request) bool {
	var values [2][]byte
	openai.Pick(request.Body, promptFields, values[:])
	prompts, input := values[0], values[1]
	several := bytes.HasPrefix(prompts, []byte("[")) || request.API == inference.Other && !bytes.HasPrefix(input, []byte(`"`))
	return several || mayBeCut(request)
}

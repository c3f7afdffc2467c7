package client

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/internal/plan"
)

// Chat is a request of one message, since some templates refuse a system prompt.
type Chat struct {
	Model   string
	Text    string
	Stream  bool
	Profile plan.Profile
	Members map[string]any // these override the profile's
}

// Body returns the request's JSON. Its spacing and escapes are unusual on purpose, so that any proxy that decodes and
// re-encodes it changes its bytes.
func (c Chat) Body() []byte {
	members := map[string]any{"temperature": jsontext.Value("0.0")}
	if c.Profile.MaxTokens > 0 {
		members["max_tokens"] = c.Profile.MaxTokens
	}
	for name, value := range c.Profile.ExtraBody {
		members[name] = value
	}
	maps.Copy(members, c.Members)
	if c.Members["max_tokens"] != nil {
		delete(members, "max_completion_tokens") // It would override max_tokens.
	}
	if c.Stream {
		members["stream"] = true
		members["stream_options"] = map[string]bool{"include_usage": true}
	}
	body := fmt.Appendf(nil, "{ \"model\" : %s,\n\t\"messages\":[ {\"role\":\"\\u0075ser\" , \"content\":%s}]", encode(c.Model), encode(c.Text))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		body = fmt.Appendf(body, ", %s:%s", encode(name), encode(members[name]))
	}
	return append(body, " }"...)
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // All are plain data.
	return encoded
}

var questions = []string{"What is the capital of France?", "What is the capital of Italy?", "What is the capital of Japan?"}

// Question returns the nth of the profile's prompts, or of the built-in ones, wrapping around at the end.
func Question(profile plan.Profile, n int) string {
	if len(profile.Prompts) > 0 {
		return profile.Prompts[n%len(profile.Prompts)]
	}
	return questions[n%len(questions)] + " Answer in one short sentence."
}

// Nonce is text that no cache holds.
func Nonce() string { return fmt.Sprintf("%012x", rand.Uint64()>>16) }

// filler has only words that are one token in the usual vocabularies.
var filler = strings.Fields(`the people of the city go to work in the morning and they come back home at night
	some of them like to read a good book and others take a long walk by the water before the day is over`)

// Filler is about that many tokens of harmless text.
func Filler(words int) string {
	var text strings.Builder
	for i := range words {
		text.WriteByte(' ')
		text.WriteString(filler[i%len(filler)])
	}
	return text.String()
}

// FreshPrefix starts with a nonce, and has at least that many tokens.
func FreshPrefix(tokens int) string { return "Note " + Nonce() + ":" + Filler(tokens) + ".\n\n" }

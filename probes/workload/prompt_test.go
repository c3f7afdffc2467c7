package workload

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

// wordsOf renders a prompt as a chat template would, with a string for each token.
func wordsOf(t *testing.T, p Prompt) (tokens []string) {
	t.Helper()
	var messages []struct{ Role, Content string }
	if err := json.Unmarshal(append(p.AppendMessages([]byte("["), inference.Responses), ']'), &messages); err != nil {
		t.Fatal(err)
	}
	for i, m := range messages {
		if m.Role != []string{"user", "assistant"}[i%2] || m.Content == "" || len(messages)%2 == 0 {
			t.Fatalf("message %d of %d is %+v", i, len(messages), m)
		}
		tokens = append(tokens, slices.Repeat([]string{m.Role}, framing)...)
		tokens = append(tokens, strings.Fields(m.Content)...)
	}
	return tokens
}

func commonLength(a, b []string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func TestPromptsHaveTheirSessionsLengthsAndPrefixes(t *testing.T) {
	const chance = 6 // random words that may be equal
	for _, scale := range []float64{0.02, 0.002} {
		for _, s := range AgentSessions(3, 8) {
			s = s.Scaled(scale, 1)
			var all [][]string
			for i, prompt := range NewText().Prompts(s, 12) {
				turn, tokens := s.Turns[i], wordsOf(t, prompt)
				all = append(all, tokens)
				if over := len(tokens) - turn.Input; over < 0 || over > framing+1 || len(tokens) != prompt.Tokens() {
					t.Fatalf("%+v has %d tokens", turn, len(tokens))
				}
				if i == 0 {
					continue
				}
				if over := commonLength(tokens, all[turn.Parent]) - turn.Common; over < -framing || over > framing+chance {
					t.Fatalf("%+v shares %d tokens too many", turn, over)
				}
			}
		}
	}
}

func TestATurnAddsTheLastAnswerAndAMessage(t *testing.T) {
	s := Session{Turns: []Turn{
		{Input: 100, Output: 20, Parent: NoParent},
		{Input: 200, Output: 1, Parent: 0, Common: 100},
		{Input: 150, Output: 1, Parent: 1, Common: 110}, // It parts from its parent within the answer.
		{Input: 50, Output: 1, Parent: NoParent},
	}}
	text := NewText()
	prompts, others := text.Prompts(s, 40), text.Prompts(s, 40)
	first, second := wordsOf(t, prompts[0]), wordsOf(t, prompts[1])
	if !slices.Equal(first, second[:100]) || second[100] != "assistant" || second[100+framing+20] != "user" || len(second) != 200 {
		t.Errorf("the second prompt is %q", second)
	}
	for name, c := range map[string]struct {
		a, b Prompt
		want int
	}{
		"a branch":        {prompts[1], prompts[2], 110},
		"a fresh start":   {prompts[0], prompts[3], framing},
		"another session": {prompts[1], others[1], 40},
		"another run":     {prompts[0], NewText().Prompts(s, 40)[0], framing},
	} {
		if got := commonLength(wordsOf(t, c.a), wordsOf(t, c.b)); got < c.want || got > c.want+6 {
			t.Errorf("%s shares %d tokens, want %d", name, got, c.want)
		}
	}
}

func BenchmarkPromptOf100000Tokens(b *testing.B) {
	s := Session{Turns: []Turn{{Input: 20_000, Output: 200, Parent: NoParent}}}
	for i := range 80 {
		s.Turns = append(s.Turns, Turn{Input: s.Turns[i].Input + 1000, Output: 200, Parent: i, Common: s.Turns[i].Input})
	}
	prompt := NewText().Prompts(s, DefaultSharedTokens)[80]
	b.ReportAllocs()
	for b.Loop() {
		prompt.AppendMessages(nil, inference.Chat)
	}
}

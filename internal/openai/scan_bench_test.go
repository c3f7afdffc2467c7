package openai

import (
	"strings"
	"testing"
)

func BenchmarkParse(b *testing.B) {
	for name, words := range map[string]int{"short messages": 2, "long messages": 400} {
		message := `{"role":"user","content":[{"type":"text","text":"` + strings.Repeat("word ", words) + `"}]}`
		body := []byte(`{"model":"m","stream":true,"messages":[` + strings.Repeat(message+",", 99) + message + `]}`)
		b.Run(name, func(b *testing.B) {
			var v View
			for b.Loop() {
				_ = v.Parse(routes["/v1/chat/completions"], nil, body)
			}
		})
	}
}

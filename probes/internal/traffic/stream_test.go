package traffic

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/warmgate/warmgate/inference"
)

func FuzzStreamReadsTheSameInAnyPieces(f *testing.F) {
	f.Add([]byte(": ping\r\n\r\ndata:"+role+"\r\n\r\ndata: "+word+"\n\ndata: "+word+"\n\ndata: "+usage(2)+"\n\ndata: [DONE]\n\n"), uint8(0), uint8(0))
	f.Add([]byte("event: error\ndata: {}\n\n"), uint8(3), uint8(0))
	for api, a := range typedAnswers {
		var reply []byte
		for _, event := range a.around(a.thought, a.word, a.call) {
			reply = fmt.Appendf(reply, "data: %s\n\n", event)
		}
		f.Add(reply, uint8(7), uint8(slices.Index(inference.APIs[:], api)))
	}
	f.Fuzz(func(t *testing.T, reply []byte, size, api uint8) {
		read := func(size int) string {
			s := newStream(inference.APIs[int(api)%len(inference.APIs)], true)
			for piece := range slices.Chunk(reply, size) {
				if err := s.Receive(piece, time.Unix(1, 0)); err != nil {
					return err.Error()
				}
			}
			return fmt.Sprint(s.verdict(), s.usage, s.gaps, string(s.reasoning), string(s.answer))
		}
		if whole, pieces := read(len(reply)+1), read(int(size)+1); whole != pieces {
			t.Errorf("whole: %s; in pieces: %s", whole, pieces)
		}
	})
}

func BenchmarkChunk(b *testing.B) {
	chunk := []byte(`data: {"id":"chatcmpl-8f3a1c0e5b7d4e29","object":"chat.completion.chunk","created":1767225600,"model":"Qwen/Qwen3-8B",` +
		`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null,"token_ids":null}]}` + "\n\n")
	s, now := newStream(inference.Chat, false), time.Now()
	for b.Loop() {
		if err := s.Receive(chunk, now); err != nil {
			b.Fatal(err)
		}
		s.gaps = s.gaps[:0]
	}
}

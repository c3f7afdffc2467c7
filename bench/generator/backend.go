package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	model      = "bench-model"
	eventStart = `data: {"id":"chatcmpl-5f0c2b7e9d1a4c38","object":"chat.completion.chunk","created":1767225600,"model":"` + model + `",`
	tokenEvent = eventStart + `"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}]}` + "\n\n"
	lastEvents = eventStart + `"choices":[{"index":0,"delta":{},"logprobs":null,"finish_reason":"length"}]}` + "\n\n" +
		eventStart + `"choices":[],"usage":{"prompt_tokens":%d,"total_tokens":%d,"completion_tokens":%d}}` + "\n\ndata: [DONE]\n\n"
)

// work counts whole answers and their tokens.
type work struct{ requests, input, output int }

func (w work) plus(o work) work {
	return work{w.requests + o.requests, w.input + o.input, w.output + o.output}
}

func (w work) String() string {
	return fmt.Sprintf("%d requests with %d tokens in and %d out", w.requests, w.input, w.output)
}

// A backend streams as many tokens as each chat asks for, and keeps its own count of them.
type backend struct {
	interval    time.Duration // between tokens; with none, an answer is one write
	countTokens func(prompt string) int
	// onFirstToken, if set, is called after the first token of the nth chat, counted from 1. The chat goes on when it
	// returns.
	onFirstToken func(ctx context.Context, n int)

	mu                    sync.Mutex
	chats, open, mostOpen int
	served                work
}

// countWords is the token count of Warmgate's made-up text, at next to no cost.
func countWords(prompt string) int { return strings.Count(prompt, " ") }

// start listens on loopback.
func (b *backend) start() *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", b.chat)
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%q,"object":"model","owned_by":"bench"}]}`, model)
	})
	return httptest.NewServer(mux)
}

func (b *backend) chat(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	prompt := gjson.GetBytes(body, "messages.0.content")
	if prompt.IsArray() {
		prompt = prompt.Get("0.text")
	}
	limit := gjson.GetBytes(body, "max_tokens")
	if !limit.Exists() {
		limit = gjson.GetBytes(body, "max_completion_tokens")
	}
	asked := work{1, b.countTokens(prompt.Str), int(limit.Int())}
	if err != nil || asked.input < 1 || asked.output < 1 {
		http.Error(w, "want a message and a limit on tokens", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	b.sendToken(w)
	n := b.enter()
	if b.onFirstToken != nil {
		b.onFirstToken(r.Context(), n)
	}
	for sent := 1; sent < asked.output && r.Context().Err() == nil; sent++ {
		time.Sleep(b.interval)
		b.sendToken(w)
	}
	if r.Context().Err() != nil {
		b.leave(work{})
		return
	}
	b.leave(asked) // before the client sees the end, or its next chat could count as one too many open
	fmt.Fprintf(w, lastEvents, asked.input, asked.input+asked.output, asked.output)
}

// sendToken ignores errors, since a broken connection ends the request's context.
func (b *backend) sendToken(w http.ResponseWriter) {
	_, _ = io.WriteString(w, tokenEvent)
	if b.interval > 0 {
		_ = http.NewResponseController(w).Flush()
	}
}

func (b *backend) enter() (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.chats++
	b.open++
	b.mostOpen = max(b.mostOpen, b.open)
	return b.chats
}

func (b *backend) leave(served work) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open--
	b.served = b.served.plus(served)
}

func (b *backend) counts() (served work, mostOpen int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.served, b.mostOpen
}

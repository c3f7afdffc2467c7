package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/prompt"

	"github.com/warmgate/warmgate/bench/internal/report"
)

const (
	chatTokens  = 100_000
	cacheTokens = 1 << 19 // of each replica: an 8B model on an 80 GB GPU
	timedTurns  = 9
	warmReplica = 37
)

// measureDecision times the routing of a long chat's next turns, against the reference's time for one of them.
func measureDecision(ctx context.Context, b *bench) (round, error) {
	return func(r *report.Figures) error {
		// Afresh, so that no cache has seen the turns that are timed.
		model, err := prompt.Load(b.tokenizerDir)
		if err != nil {
			return err
		}
		s := session{encoder: model.Encoders(inference.VLLM)[0]}
		if s.chat, err = newChat(b.english, b.code); err != nil {
			return err
		}
		s.router = newRouter(s.encoder, cacheTokens)
		if err := s.warm(ctx); err != nil {
			return err
		}
		return s.measure(ctx, b.reference, r)
	}, nil
}

// A session is one chat through one router.
type session struct {
	encoder prompt.Encoder
	router  *router
	chat    *chat
	sent    []uint32 // the last turn's prompt, which the warm replica holds
	publisher
}

// warm fills every cache, gives each the system prompt, and routes the chat up to its full length.
func (s *session) warm(ctx context.Context) (err error) {
	if s.sent, err = s.chat.tokens(ctx, s.encoder); err != nil {
		return err
	}
	opening := s.sent[:len(s.sent)*3/4] // The question is the last fifth.
	for _, index := range s.router.indexes {
		cachesIn(index).resize(cacheTokens / blockSize)
		s.store(index, opening)
	}
	s.store(s.router.indexes[replicaName(warmReplica)], s.sent)
	for len(s.sent) < chatTokens && err == nil {
		_, err = s.turn(ctx, func(work func() error) (time.Duration, error) { return 0, work() })
	}
	return err
}

// turn routes the chat's next turn, checks the decision, and has the warm replica cache the prompt.
func (s *session) turn(ctx context.Context, timer func(func() error) (time.Duration, error)) (time.Duration, error) {
	if err := s.chat.grow(); err != nil {
		return 0, err
	}
	body, err := s.chat.body()
	if err != nil {
		return 0, err
	}
	spent, err := timer(func() error { return s.router.decide(body) })
	if err != nil {
		return 0, err
	}
	tokens, err := s.chat.tokens(ctx, s.encoder)
	if err != nil {
		return 0, err
	}
	shared := 0
	for shared < min(len(s.sent), len(tokens)) && s.sent[shared] == tokens[shared] {
		shared++
	}
	warm := replicaName(warmReplica)
	s.store(s.router.indexes[warm], tokens)
	s.sent = tokens
	return spent, s.router.check(warm, shared-shared%blockSize)
}

func (s *session) measure(ctx context.Context, reference *reference, r *report.Figures) error {
	var (
		times    []time.Duration
		middle   []uint32
		messages int
	)
	for i := range timedTurns {
		spent, err := s.turn(ctx, cpuTime)
		if err != nil {
			return fmt.Errorf("deciding: %w", err)
		}
		times = append(times, spent)
		if i == timedTurns/2 {
			middle, messages = s.sent, len(s.chat.Messages)
		}
	}
	want, theirs, err := reference.tokenize([][]uint32{middle})
	if err != nil {
		return err
	}
	if !slices.Equal(middle, want) {
		return errors.New("our ids for the chat are not the reference's")
	}
	slices.Sort(times)
	ours := times[timedTurns/2]
	r.Record(report.Figure{Name: "next turn: prompt", Unit: "k tokens"}, float64(len(middle))/1000)
	r.Record(report.Figure{Name: "next turn: chat", Unit: "messages"}, float64(messages))
	r.Record(report.Figure{Name: "next turn: whole decision", Unit: "ms"}, 1000*ours.Seconds())
	r.Record(report.Figure{Name: "next turn: reference, tokenizing only", Unit: "ms"}, 1000*theirs.Seconds())
	r.Record(report.Figure{Name: "next turn: share", Unit: "%", AtMost: 1}, 100*ours.Seconds()/theirs.Seconds())
	return nil
}

package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
)

// The sample traffic: chats that each discuss a document of their own.
const (
	Chats = 8
	Turns = 4

	documentLines = 40
)

// Result sums up the sample traffic under one routing policy.
type Result struct {
	Routing     string
	HitRate     float64 // cached prompt tokens over all, as the replicas count them
	MeanLatency time.Duration
	FirstChat   []Answer
}

// Compare sends the same traffic to a fresh fleet under round-robin, and then to this one.
func (f *Fleet) Compare(ctx context.Context, options app.Options) ([]Result, error) {
	cfg := config.Default()
	cfg.Routing, cfg.Listen, cfg.AdminListen = "rr", anyLoopbackPort, anyLoopbackPort
	baseline, err := Start(ctx, cfg, options, false)
	if err != nil {
		return nil, err
	}
	before, err := baseline.runChats(ctx)
	if err = errors.Join(err, baseline.Router.Shutdown(ctx), baseline.Close()); err != nil {
		return nil, err
	}
	after, err := f.runChats(ctx)
	return []Result{before, after}, err
}

func (f *Fleet) runChats(ctx context.Context) (Result, error) {
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	var answers [Chats][]Answer
	var errs [Chats]error
	var chats sync.WaitGroup
	for i := range Chats {
		chats.Go(func() { answers[i], errs[i] = f.chat(ctx, client, i) })
	}
	chats.Wait()

	result := Result{Routing: f.Router.Status().Routing, FirstChat: answers[0]}
	prompt, cached := 0, 0
	for _, answer := range slices.Concat(answers[:]...) {
		prompt += answer.PromptTokens
		cached += answer.CachedTokens
		result.MeanLatency += answer.Took / (Chats * Turns)
	}
	result.HitRate = float64(cached) / float64(prompt)
	return result, cmp.Or(errs[:]...)
}

func (f *Fleet) chat(ctx context.Context, client *http.Client, number int) (answers []Answer, err error) {
	line := fmt.Sprintf("Report %d says that the cache was warm all night.\n", number)
	messages := []message{{"system", strings.Repeat(line, documentLines)}}
	for turn := range Turns {
		messages = append(messages, message{"user", fmt.Sprintf("What does line %d say?", turn+1)})
		answer, err := f.sendTurn(ctx, client, messages)
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
		messages = append(messages, message{"assistant", answer.Text})
	}
	return answers, nil
}

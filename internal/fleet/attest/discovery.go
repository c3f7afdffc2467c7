package attest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/engine/feed"
	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/internal/pause"
)

const (
	// askTimeout bounds a control request to an engine.
	askTimeout = 15 * time.Second
	// catchUpWait bounds the wait for a feed that reports no problem: a long replay takes a while.
	catchUpWait = 30 * time.Second
	pollGap     = 5 * time.Millisecond
)

// discover learns the shape of the engine's cache, and keeps the router's view of it and the feed of its events fitting that.
func (w *watch) discover(ctx context.Context) *failure {
	askCtx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cache, err := w.replica.Client().Cache(askCtx, w.kind)
	// With the address given, exact routing can do without an answer that the engine will never give.
	if given := w.replica.Events != ""; err != nil && (!given || engine.StatusOf(err) != http.StatusForbidden) {
		return inconclusive(stepDiscovery, err)
	}
	if w.replica.Events != config.EventsOff {
		cache.Override(w.replica.Events, w.replica.Replay)
	}
	source := feed.Config{Kind: w.kind, Client: w.replica.Client(), Sources: cache.Sources, Elect: w.attestor.elect, OnReset: w.eventsLost}
	old, credentials := w.shape, w.attestor.current().Credentials
	stale := source.Polls() && credentials != w.credentials
	w.credentials = credentials
	same := cache.Ranks == old.Ranks && cache.Tokens == old.Tokens && cache.Disabled == old.Disabled &&
		cache.Unreachable == old.Unreachable && slices.Equal(cache.Sources, old.Sources)
	if w.cache != nil && !stale && same {
		return nil
	}
	w.stopFeed()
	tokens := cache.Tokens
	if cache.Disabled {
		tokens = 0 // It keeps no session, so none is to be held back for it.
	}
	opened := w.replica.Routed.OpenCache(cache.Ranks, tokens)
	var events *feed.Feed
	if w.exact && w.replica.Events != config.EventsOff && (len(cache.Sources) > 0 || source.Polls()) {
		source.Indexes = opened.Indexes()
		events = feed.New(source)
	}
	w.mu.Lock()
	w.shape, w.cache, w.feed = cache, opened, events
	if w.failure == nil && w.exact {
		w.failure = &failure{step: stepPending, reason: "its cache has changed"}
	}
	w.mu.Unlock()
	if events != nil {
		feedCtx, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { events.Run(feedCtx) })
		w.stopFeed = func() {
			stop()
			running.Wait()
		}
	}
	return nil
}

// checkEvents passes once the feed follows every rank.
func (w *watch) checkEvents(ctx context.Context) *failure {
	advice := engine.EventsAdvice(w.kind)
	switch {
	case w.replica.Events == config.EventsOff:
		return fail(stepEvents, "", "its backend says events=off")
	case w.feed == nil && advice == "":
		return fail(stepEvents, "", "%s engines publish no KV events", w.kind)
	case w.shape.Disabled:
		return fail(stepEvents, "turn its prefix caching on (vLLM: --enable-prefix-caching; SGLang: no --disable-radix-cache)", "its prefix cache is off")
	case w.feed == nil:
		f := fail(stepEvents, "start it with "+advice+"; if it has that already, give it a fixed port and add events=tcp://HOST:PORT to its backend", "it announces no KV events")
		if w.shape.Unreachable != "" {
			f.reason = fmt.Sprintf("it announces KV events at %s, which the router cannot reach", human.Quote(w.shape.Unreachable))
		}
		return f
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	for {
		switch status := w.feed.Status(); {
		case status.Connected:
			return nil
		case strings.HasSuffix(status.Problem, feed.CutOff):
			return fail(stepEvents, "let the routers reach one another", "its KV events cannot be followed: %s", status.Problem)
		case status.Problem != "" || ctx.Err() != nil:
			return fail(stepEvents, "let the router reach its event ports, and start it with "+advice, "its KV events cannot be followed: %s", cmp.Or(status.Problem, "no answer"))
		}
		pause.For(ctx, pollGap)
	}
}

package maxcontext

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/warmgate/warmgate/probes/internal/client"
)

// The first user must go on generating until the last has been prefilled. Answers grow until it does.
const (
	firstAnswer  = 64
	answerGrowth = 4
	maxAnswer    = 16384
)

// multiUserSearch finds the longest length that all users hold at once.
type multiUserSearch struct {
	*measurer
	bracket
	answer   int
	expected int // by the reported capacity; 0 if there is none
	full     int // what each held when one was pre-empted
}

func (m *measurer) searchMultiUser(ctx context.Context) error {
	e, top := m.current.engine, m.current.reached
	c := &multiUserSearch{measurer: m, answer: firstAnswer, good: m.estimator.base + shortAnswer, bad: top + 1, precision: e.precision(), guesses: []int{top}}
	if e.Capacity > 0 {
		ranks, block := max(e.Ranks, 1), max(e.BlockSize, 1)
		c.expected = min(e.Capacity/((m.MaxSeqs+ranks-1)/ranks)/block*block, top)
	}
	bound := trial{Cause: inTurn, Detail: "the context is too short to try several users"}
	for c.guess(); ; c.guess() {
		length, open := c.next()
		if !open {
			break
		}
		t, err := c.tryLength(ctx, length)
		if err != nil {
			return err
		}
		if t.Cause == tooBrief {
			return t.failure()
		}
		c.update(length, t.Cause == "")
		if t.Cause != "" {
			bound = t
		}
		if t.Cause == preempted && t.Held > 0 { // The cache was seen full.
			c.bad = min(c.bad, t.Held+c.precision)
			c.full = t.Held
		}
		c.cautious = c.cautious || t.disruptive()
	}
	if bound.inconclusive() || m.current.multiUserLength() == 0 {
		return bound.failure()
	}
	return nil
}

// guess sets the lengths to try first: the reported capacity, and then a length at which the prompts still fit and the
// answers do not. The second shows in one trial where the cache fills.
func (s *multiUserSearch) guess() {
	if s.full > 0 {
		s.guesses = []int{s.full, s.full - s.precision}
	} else if s.expected > 0 {
		top := s.current.reached
		s.guesses = []int{s.expected, min(s.expected+max(s.answer*3/4, s.precision), top), s.expected + s.precision, s.expected - s.precision, top}
		if s.good > s.expected {
			s.guesses[2] = s.expected + 2*s.answer
		}
	}
}

// tryLength repeats a trial until it is conclusive.
func (s *multiUserSearch) tryLength(ctx context.Context, length int) (trial, error) {
	room := min(length-s.estimator.base, maxAnswer)
	for retried := false; ; {
		s.doing("sending %s", trial{Users: s.MaxSeqs, Length: length})
		t, err := s.try(ctx, func() trial { return s.send(ctx, length, min(s.answer, room)) })
		switch {
		case err != nil:
			return t, err
		case t.Cause == tooBrief && s.answer < room:
			s.answer *= answerGrowth
		case t.Cause == preempted && t.FitsCapacity && !retried: // A network delay looks like pre-emption, so try once more.
			retried = true
		default:
			return t, nil
		}
	}
}

func (s *multiUserSearch) send(ctx context.Context, length, answer int) trial {
	filler := s.estimator.filler(length - answer)
	requests := make([]client.Request, s.MaxSeqs)
	for i := range requests {
		requests[i] = s.fresh(filler, answer, true)
	}
	through := s.router.Client
	through.Timeout = s.timeout(s.MaxSeqs)
	exchanges := make([]client.Exchange, len(requests))
	var users sync.WaitGroup
	began := time.Now()
	for i, r := range requests {
		users.Go(func() { exchanges[i] = through.Post(ctx, r) })
	}
	users.Wait()
	t := trial{Users: s.MaxSeqs, Length: length, FitsCapacity: length == s.expected}
	for _, x := range exchanges {
		s.add(&t, x, s.estimator.predict(filler), answer).Arrivals = arrivals(x, began)
	}
	if t.Cause == "" {
		t.Held, t.Cause, t.Detail = overlap(t.Requests, s.current.engine.BlockSize)
	}
	return t
}

// arrivals returns the time of each event that has text, in microseconds since began. An event with only a role does
// not count, since it is sent before any token exists.
func arrivals(x client.Exchange, began time.Time) (times []int64) {
	end, reads := 0, x.Reads
	for line := range bytes.Lines(x.Reply) {
		end += len(line)
		for reads[0].Length < end {
			reads = reads[1:]
		}
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && hasText(client.Exchange{Status: http.StatusOK, Reply: data}.Answer()) {
			times = append(times, reads[0].At.Sub(began).Microseconds())
		}
	}
	return times
}

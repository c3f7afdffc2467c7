package routing

import (
	"cmp"
	"slices"
	"time"
)

// Backlog estimates the prefill work that waits on one replica. It takes the replica to work through
// prompts in order at a steady rate, and corrects both the position and the rate at each first token.
// The zero value is ready to use. It is not safe for concurrent use.
type Backlog struct {
	jobs   []job  // in flight and not known to be prefilled, oldest first
	issued uint64 // the last ticket's number
	added  int    // tokens in all jobs so far

	head     int       // jobs before this one are believed to be prefilled
	progress float64   // tokens of jobs[head] believed to be prefilled
	waiting  int       // tokens in jobs[head:]
	asOf     time.Time // when that belief was brought up to date

	lastFirstToken time.Time
	rate           prefillRate
}

// A Ticket names a request in the Backlog that issued it. The zero Ticket names none.
type Ticket struct {
	number uint64
	added  time.Time
	ahead  int // tokens believed to be queued at that time
	total  int // the backlog's tokens so far, this request's included
}

type job struct {
	number uint64
	tokens int
}

// Add records a request that is being dispatched. Its ticket must be given to End.
func (b *Backlog) Add(now time.Time, uncached int) Ticket {
	b.issued++
	uncached = max(uncached, 0)
	b.added += uncached
	t := Ticket{number: b.issued, added: now, ahead: b.Queued(now), total: b.added}
	b.jobs = append(b.jobs, job{t.number, uncached})
	b.waiting += uncached
	return t
}

// FirstToken records a stream's first text. That prefill is over, as are those sent before it,
// and the next one has only now begun.
func (b *Backlog) FirstToken(now time.Time, t Ticket) {
	if t.number == 0 {
		return
	}
	b.age(now)
	prefilled := 0 // stays so if a later request overtook this one, and so has counted its tokens
	if i, ok := b.find(t); ok {
		prefilled = tokens(b.jobs[:i+1])
		b.waiting += tokens(b.jobs[:b.head]) - prefilled
		if t.added.After(b.lastFirstToken) {
			// Unstreamed requests may have been prefilled, unseen, long before this one came.
			prefilled = min(prefilled, t.ahead+b.jobs[i].tokens)
		}
		b.jobs = slices.Delete(b.jobs, 0, i+1)
		b.head, b.progress = 0, 0
	}
	b.rate.observe(prefilled, min(now.Sub(t.added), now.Sub(b.lastFirstToken)))
	b.lastFirstToken = now
}

// End records that a request is over, whichever way. It is harmless after FirstToken or another End.
// It says nothing about other requests or the rate, since this one may have been refused or cancelled.
func (b *Backlog) End(now time.Time, t Ticket) {
	b.age(now)
	i, ok := b.find(t)
	if !ok {
		return
	}
	if i == b.head {
		b.progress = 0
	}
	if i < b.head {
		b.head--
	} else {
		b.waiting -= b.jobs[i].tokens
	}
	b.jobs = slices.Delete(b.jobs, i, i+1)
}

// Queued returns the number of tokens that are believed to be waiting for prefill.
func (b *Backlog) Queued(now time.Time) int {
	b.age(now)
	return b.waiting - int(b.progress)
}

// addedSince returns the tokens of the requests that were dispatched after that one.
func (b *Backlog) addedSince(t Ticket) int { return b.added - t.total }

// age does the work that the replica has had time for. Callers read the clock before they take
// their lock, so now may be a little behind.
func (b *Backlog) age(now time.Time) {
	if !now.After(b.asOf) {
		return
	}
	b.progress += now.Sub(b.asOf).Seconds() * b.rate.perSecond()
	b.asOf = now
	for ; b.head < len(b.jobs); b.head++ {
		n := b.jobs[b.head].tokens
		if b.progress < float64(n) {
			return
		}
		b.progress -= float64(n)
		b.waiting -= n
	}
	b.progress = 0 // idle time cannot be saved up
}

func (b *Backlog) find(t Ticket) (int, bool) {
	return slices.BinarySearchFunc(b.jobs, t.number, func(j job, number uint64) int {
		return cmp.Compare(j.number, number)
	})
}

func tokens(jobs []job) (sum int) {
	for _, j := range jobs {
		sum += j.tokens
	}
	return sum
}

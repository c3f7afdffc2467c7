package routing

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	// The headroom of a replica that has room to spare is restingHeadroom, and a quarter of what it runs.
	restingHeadroom = 4
	maxHeadroom     = 1 << 20
	// The headroom doubles when the engine's queue has run dry, and shrinks by only a tenth while it has not. The queue
	// is thus dry at about one reading in eight, and that seldom leaves the GPU idle, since the batch runs on.
	headroomDecay = 0.9

	// Until a reading asks for more, the headroom is at most 2 behind this much prefill.
	longBacklog = 2 * time.Second
	// An engine is taken to count a request within arrivalTime.
	arrivalTime = 250 * time.Millisecond
	// A reading is renewed after readingLife if requests keep coming.
	readingLife = time.Second
	// An engine whose count does not move gets more requests after staleAfter, since some update it only when one ends.
	staleAfter = 2 * time.Second
	// An engine counts as saturated for this long after it has last had requests waiting.
	saturationLife = 10 * time.Second
)

// EngineQueue is what an engine says of its own queue. The zero value says nothing, and lifts the replica's limit.
type EngineQueue struct {
	// Counted says that the engine has told how many sequences it runs, and how many wait for room, whoever sent them.
	Counted          bool
	Running, Waiting int
	// Slots stands in for those counts. It is the most that each of the engine's ranks runs at once.
	Slots int
}

// engineLimit is how many sequences keep an engine at work with next to none in its queue. Tenants can take turns only
// in the router, so the rest wait there. The limit is what the engine runs plus some headroom, and so follows whatever
// the engine is short of: slots, cache or time for prefill. It is guarded by the router's lock.
type engineLimit struct {
	watched atomic.Bool   // somebody answers asks
	asks    chan struct{} // holds a value while a reading is wanted

	queue    EngineQueue // the last reading
	readAt   time.Time
	headroom float64

	// finished is the choices and prompts of open requests that the engine no longer has. Only a whole request's end is seen here.
	finished  int
	streaming int  // requests that have shown text, which are known to run without a reading
	ended     int  // sequences since the last reading
	wanted    bool // the limit has kept a request away since the last reading
	growing   bool // the last reading has raised the headroom

	// adjustedAt is when a reading last told whether the headroom is enough.
	adjustedAt, saturatedAt time.Time
}

// QueueAsks tells when the router wants a reading of the engine's queue, which is only where there are several tenants.
// A caller that takes this channel must answer each value with [Replica.RecordQueue].
func (r *Replica) QueueAsks() <-chan struct{} {
	r.limit.watched.Store(true)
	return r.limit.asks
}

// RecordQueue takes a reading, and gives waiting requests any room that it shows.
func (r *Replica) RecordQueue(queue EngineQueue) {
	r.router.withLock(func() {
		now := r.router.now()
		r.countFinished(queue, now)
		r.markWaiting(queue, now)
		load := r.Work().load() - r.limit.finished
		// The engine's queue is followed until it is known to be empty, whether or not any request waits here.
		if queue.Counted && load > 0 && (queue.Waiting > 0 || load-queue.Running > max(r.limit.ended, 1)) {
			r.limit.ask()
		}
		r.limit.adjust(queue, load, now)
		r.router.fillSlots(r, now)
		if r.busy(now) && r.router.nextWaiter(r, now) != nil {
			r.limit.want()
		}
	})
}

// Limit returns how many sequences the replica takes before further requests wait in the router. It is 0 if
// there is no such limit, because there is one tenant or because the engine tells nothing of its queue.
func (r *Replica) Limit() (limit int) {
	r.router.withLock(func() { limit = r.currentLimit(r.router.now()) })
	return limit
}

func (r *Replica) countFinished(queue EngineQueue, now time.Time) {
	shouldShow := int(r.peerExtraSequences.Load())
	for res := range r.reservations.sent {
		if r.clock(now)-res.sentAt.Load() > int64(arrivalTime) {
			shouldShow += res.sequences - 1
		}
	}
	r.limit.finished = 0
	if queue.Counted {
		r.limit.finished = min(shouldShow, max(r.Work().load()-queue.Running-queue.Waiting, 0))
	}
}

// markWaiting takes the latest requests for those that the engine has not begun, so that their wait is not counted as output.
func (r *Replica) markWaiting(queue EngineQueue, now time.Time) {
	waiting := queue.Waiting * int(r.inFlight.Load()) / max(int(r.inFlight.Load()+r.peerInFlight.Load()), 1)
	for res := r.reservations.last; res != nil && waiting > 0; res = res.earlier {
		if res.usesModel && res.sentAt.Load() != 0 {
			res.waitingAt.Store(r.clock(now))
			waiting -= res.sequences
		}
	}
}

func (l *engineLimit) adjust(queue EngineQueue, load int, now time.Time) {
	if l.readAt.IsZero() {
		l.adjustedAt = now
	}
	// An engine counts a request only once it has read and tokenized it. Until it has, an empty queue proves nothing,
	// unless requests end so quickly that the ones in flight are simply on their way.
	unseen := load - queue.Running - queue.Waiting
	upToDate := unseen <= max(int(l.headroom/2), l.ended) || now.Sub(l.adjustedAt) > staleAfter
	l.growing = false
	switch {
	case queue.Waiting > 0:
		if !l.wanted || load < l.queue.Running+int(l.headroom) {
			l.headroom = min(l.headroom, float64(max(queue.Waiting+unseen, restingHeadroom)))
		}
		l.headroom = max(headroomDecay*l.headroom, 1)
		l.adjustedAt, l.saturatedAt = now, now
	case !l.wanted:
		l.headroom = max(headroomDecay*l.headroom, float64(restingHeadroom+queue.Running/4))
		l.adjustedAt = now
	case upToDate:
		l.headroom = min(2*l.headroom, maxHeadroom)
		l.growing, l.adjustedAt = true, now
	}
	l.queue, l.readAt = queue, now
	l.wanted, l.ended = false, 0
}

// currentLimit is Limit for a caller who holds the lock, as for the rest of this file.
func (r *Replica) currentLimit(now time.Time) int {
	l, s := &r.limit, r.router.settings.Load()
	switch {
	case !s.Tenants.Several || s.QueueSize == 0 || !l.watched.Load():
		return 0
	case l.queue.Counted || l.readAt.IsZero():
		headroom := int(math.Round(l.headroom))
		if headroom > 2 && !l.growing && r.hasLongBacklog(now) {
			headroom = 2
		}
		return max(l.queue.Running, l.streaming) + headroom
	case l.queue.Slots > 0:
		return (l.queue.Slots + 1) * max(len(r.ranks()), 1)
	default:
		return 0
	}
}

func (r *Replica) hasLongBacklog(now time.Time) bool {
	ranks := r.ranks()
	for _, rank := range ranks {
		if float64(rank.backlog.Queued(now)) < longBacklog.Seconds()*rank.backlog.rate.perSecond() {
			return false
		}
	}
	return len(ranks) > 0
}

// busy reports whether a further request would only wait in the engine.
func (r *Replica) busy(now time.Time) bool {
	limit := r.currentLimit(now)
	own := int(r.inFlight.Load() + r.extraSequences.Load())
	return limit > 0 && r.atLimit(own-r.limit.finished, r.Work().load()-r.limit.finished, limit)
}

// mustWaitFor reports whether a replica's limit keeps the request away.
func (l *Lease) mustWaitFor(r *Replica, now time.Time) bool {
	if !l.takesTurns {
		return false
	}
	if now.Sub(r.limit.readAt) > readingLife {
		r.limit.ask()
	}
	// A full queue refuses nobody on account of a limit that the engine has yet to bear out.
	if l.queueIsFull && r.limit.queue.Slots == 0 && now.Sub(r.limit.saturatedAt) > saturationLife {
		r.limit.ask()
		return false
	}
	return r.busy(now)
}

// want notes that the limit has kept a request away, so that the next reading may raise it.
func (l *engineLimit) want() {
	l.wanted = true
	l.ask()
}

func (l *engineLimit) ask() {
	select {
	case l.asks <- struct{}{}:
	default:
	}
}

// countStreaming notes that a reservation has shown text.
func (res *Reservation) countStreaming() {
	res.streaming = true
	res.Replica.limit.streaming++
}

// countEnd follows the end of a reservation. What the engine ran then may be more than it runs
// now, and must not let in a burst of larger requests before the next reading.
func (res *Reservation) countEnd() {
	l := &res.Replica.limit
	l.ended += res.sequences
	l.finished = max(l.finished-(res.sequences-1), 0)
	l.queue.Running = min(l.queue.Running, max(res.Replica.Work().load()-l.finished, 0))
	if res.streaming {
		l.streaming--
	}
}

package main

import (
	"container/heap"
	"time"
)

// clock is virtual time, with the functions that are to run later.
type clock struct {
	elapsed time.Duration
	timers  timerHeap
	started int
}

type timer struct {
	at     time.Duration
	number int // orders the timers of one moment, so that a replay can be repeated
	run    func()
}

func (c *clock) now() time.Time { return time.Unix(0, 0).Add(c.elapsed) }

func (c *clock) after(wait time.Duration, run func()) {
	c.started++
	heap.Push(&c.timers, timer{c.elapsed + wait, c.started, run})
}

// step runs the next function. It reports false if none is due by the deadline.
func (c *clock) step(deadline time.Duration) bool {
	if len(c.timers) == 0 || c.timers[0].at > deadline {
		return false
	}
	next := heap.Pop(&c.timers).(timer)
	c.elapsed = next.at
	next.run()
	return true
}

type timerHeap []timer

func (h *timerHeap) Len() int      { return len(*h) }
func (h *timerHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *timerHeap) Push(t any)    { *h = append(*h, t.(timer)) }

func (h *timerHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return a.at < b.at || a.at == b.at && a.number < b.number
}

func (h *timerHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

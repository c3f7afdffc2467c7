package sim

// eventBatcher gathers a cache's changes into batches. The scheduler's lock guards it, so events are published in the
// order of the changes. With no sink, it drops them.
type eventBatcher struct {
	sink    eventSink
	pending []event
}

// stored notes that q's block number i has entered the cache.
func (b *eventBatcher) stored(q *sequence, i int) {
	if last := b.last(blocksStored); last != nil && last.first+len(last.keys) == i {
		last.keys = append(last.keys, q.keys[i])
		return
	}
	e := event{kind: blocksStored, keys: []digest{q.keys[i]}, source: q.context, first: i}
	if i > 0 {
		e.parent = &q.keys[i-1]
	}
	b.pending = append(b.pending, e)
}

func (b *eventBatcher) removed(key digest) {
	if last := b.last(blocksRemoved); last != nil {
		last.keys = append(last.keys, key)
		return
	}
	b.pending = append(b.pending, event{kind: blocksRemoved, keys: []digest{key}})
}

func (b *eventBatcher) cleared() { b.pending = append(b.pending, event{kind: cacheCleared}) }

// last returns the latest pending event, if it is of that kind.
func (b *eventBatcher) last(kind eventKind) *event {
	if n := len(b.pending); n > 0 && b.pending[n-1].kind == kind {
		return &b.pending[n-1]
	}
	return nil
}

// commit publishes the pending events as one batch. It must be called before another sequence stores blocks, since
// stored would join the two runs.
func (b *eventBatcher) commit(faults Faults) {
	if b.sink != nil && len(b.pending) > 0 && !faults.MuteEvents {
		b.sink.publish(b.pending, faults)
	}
	b.pending = nil
}

package sim

// journal gathers a cache's changes into batches. The scheduler's lock guards it, so events
// leave in the order of the changes. With no outlet, it drops them.
type journal struct {
	outlet  outlet
	pending []event
}

// stored notes that q's block number i has entered the cache.
func (j *journal) stored(q *sequence, i int) {
	if last := j.last(blocksStored); last != nil && last.first+len(last.keys) == i {
		last.keys = append(last.keys, q.keys[i])
		return
	}
	e := event{kind: blocksStored, keys: []digest{q.keys[i]}, source: q.context, first: i}
	if i > 0 {
		e.parent = &q.keys[i-1]
	}
	j.pending = append(j.pending, e)
}

func (j *journal) removed(key digest) {
	if last := j.last(blocksRemoved); last != nil {
		last.keys = append(last.keys, key)
		return
	}
	j.pending = append(j.pending, event{kind: blocksRemoved, keys: []digest{key}})
}

func (j *journal) cleared() { j.pending = append(j.pending, event{kind: cacheCleared}) }

// last returns the latest pending event, if it is of that kind.
func (j *journal) last(kind eventKind) *event {
	if n := len(j.pending); n > 0 && j.pending[n-1].kind == kind {
		return &j.pending[n-1]
	}
	return nil
}

// commit publishes the pending events as one batch. It must come between the blocks of two sequences.
func (j *journal) commit(faults Faults) {
	if j.outlet != nil && len(j.pending) > 0 && !faults.MuteEvents {
		j.outlet.publish(j.pending, faults)
	}
	j.pending = nil
}

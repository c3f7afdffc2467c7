package state

import (
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"sync"
	"time"
)

// maxPending bounds the records that wait for one journal's disk.
const maxPending = 1 << 18

var errClosed = errors.New("the router is stopping")

// A Table is a set of records that the router keeps in memory. T's JSON is the stored format, so it may only gain fields.
type Table[T any] struct {
	Name string // of its file, less ".jsonl"
	// Limit is about the most records that the table holds. The file is rewritten when it has half as many again.
	Limit int
	// Durable makes Flush wait for the disk itself, so that a record outlasts a power cut and not just the process.
	Durable bool
	// Load takes the saved records, oldest first. It may be given records that it has, and ones that later ones replace.
	Load func(iter.Seq[T])
	// All yields the table, while it goes on changing.
	All iter.Seq[T]
}

// Journal saves the changes to a table. One goroutine does all its I/O, so that a disk that hangs holds up nobody for long.
// It is safe for concurrent use.
type Journal[T any] struct {
	path string
	wake chan struct{}

	mu       sync.Mutex
	changed  sync.Cond // written or err has changed
	pending  []T
	appended uint64 // counts records
	written  uint64 // how many of those the writer has finished with
	dropped  bool   // pending has overflowed since the writer last took it
	err      error
}

// Keep loads a table from the folder, and returns the journal for its later changes. If the disk is slow, Keep returns
// early with a journal that says so, and Load is called when the disk answers.
func Keep[T any](folder *Folder, table Table[T]) *Journal[T] {
	j := &Journal[T]{path: filepath.Join(folder.path, table.Name+".jsonl"), wake: make(chan struct{}, 1)}
	j.changed.L = &j.mu
	folder.journals = append(folder.journals, j)
	w := &writer[T]{folder: folder, table: table, journal: j}
	started := make(chan struct{})
	late := time.AfterFunc(time.Until(folder.startBy), func() {
		w.report(fmt.Errorf("%s has not been read after %s", j.path, folder.timing.start))
		close(started)
	})
	folder.writers.Go(func() {
		err := w.open()
		if late.Stop() {
			w.report(err)
			close(started)
		} else {
			<-started
			w.report(err)
		}
		w.run()
	})
	<-started
	return j
}

// Append queues a record, which the table must already have. It never waits for the disk.
func (j *Journal[T]) Append(record T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.pending) == maxPending {
		j.pending, j.dropped = nil, true
	}
	j.pending = append(j.pending, record)
	j.appended++
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// Flush returns nil once the records appended so far would outlast the process. While the disk fails it returns at
// once, with the cause, and the whole table is saved when the disk works again.
func (j *Journal[T]) Flush() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for wanted := j.appended; j.written < wanted && j.err == nil; {
		j.changed.Wait()
	}
	return j.err
}

// Err says why changes are not being saved, or is nil.
func (j *Journal[T]) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

// take empties the queue. It returns the count of all records so far, and whether some of them were dropped.
func (j *Journal[T]) take() (records []T, appended uint64, dropped bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	records, dropped = j.pending, j.dropped
	j.pending, j.dropped = nil, false
	return records, j.appended, dropped
}

// setWritten lets go of those who wait for the first count records.
func (j *Journal[T]) setWritten(count uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.written = count
	j.changed.Broadcast()
}

// swapErr sets the journal's error, and returns the one before it.
func (j *Journal[T]) swapErr(err error) (before error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	before, j.err = j.err, err
	j.changed.Broadcast()
	return before
}

package state

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
)

// batchSize bounds the records in one write.
const batchSize = 1024

// A writer does the I/O of one journal. Only its goroutine uses it, apart from report.
type writer[T any] struct {
	folder  *Folder
	table   Table[T]
	journal *Journal[T]

	file   *os.File // nil while the journal fails
	lines  int      // the records in file
	kept   int      // the records that the last rewrite left in it
	behind bool     // the table has changes that are neither in the file nor pending
	buffer bytes.Buffer

	// loaded says that the table has the file's records, and loadedAll that the folder was held by then, so that
	// no other router has added any since.
	loaded, loadedAll bool
	compaction        chan rewrite // nil unless a compaction is under way
}

// run writes until the folder is closed.
func (w *writer[T]) run() {
	check := time.Tick(w.folder.timing.check)
	for {
		select {
		case <-w.journal.wake:
			w.writePending()
			if w.file != nil && w.compaction == nil && w.lines > max(w.table.Limit, w.kept)*3/2 {
				w.startCompaction()
			}
		case done := <-w.compaction:
			w.finishCompaction(done)
		case <-check:
			w.mend()
		case <-w.folder.closing.Done():
			w.stop()
			return
		}
	}
}

// mend opens the file again if it has failed, or if someone has deleted it.
func (w *writer[T]) mend() {
	if w.file != nil {
		w.watch(w.checkInPlace)
	}
	if w.file == nil && w.compaction == nil {
		w.report(w.open())
	}
}

func (w *writer[T]) checkInPlace() error {
	if !isAt(w.file, w.journal.path) {
		return fmt.Errorf("%s has been deleted or replaced", w.journal.path)
	}
	return w.folder.hold()
}

func (w *writer[T]) stop() {
	w.writePending()
	if w.compaction != nil {
		w.finishCompaction(<-w.compaction)
	}
	if w.file == nil && w.behind {
		w.report(w.open())
	}
	w.closeFile()
	_ = w.journal.swapErr(errClosed) // A later Flush must not wait for a writer that has gone.
}

// open loads the file and makes it ready for appends. A folder that cannot be held is still read.
func (w *writer[T]) open() error {
	holdErr := w.folder.hold()
	if w.folder.path == "" || errors.Is(holdErr, ErrShared) || holdErr != nil && w.loaded {
		return holdErr
	}
	size, err := w.read()
	w.loaded = err == nil
	if holdErr != nil || err != nil {
		return cmp.Or(holdErr, err)
	}
	w.loadedAll = true
	if size == 0 || w.behind {
		return w.replace(w.writeAll())
	}
	if w.file, err = os.OpenFile(w.journal.path, os.O_RDWR|os.O_APPEND, 0); err != nil {
		return err
	}
	if err := w.file.Truncate(size); err != nil { // This drops a last line that was cut short.
		w.closeFile()
		return err
	}
	return nil
}

// read checks the file's format, and gives the table any records that it may lack. It returns the size of the part
// that can be appended to, or 0 if the file must be written anew.
func (w *writer[T]) read() (size int64, err error) {
	file, err := os.Open(w.journal.path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	r, err := newReader(file)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", w.journal.path, err)
	}
	if w.loadedAll {
		return 0, nil
	}
	w.table.Load(func(yield func(T) bool) { readRecords(r, yield) })
	w.lines = r.lines
	if r.damaged > 0 {
		w.folder.log.Warn("damaged lines of saved state were skipped", "file", w.journal.path, "lines", r.damaged)
		return 0, r.err
	}
	return r.size, r.err
}

func (w *writer[T]) writePending() {
	records, appended, dropped := w.journal.take()
	if dropped && w.file != nil {
		w.fail(fmt.Errorf("%s cannot be written as fast as it changes", w.journal.path))
	}
	for batch := range slices.Chunk(records, batchSize) {
		if w.file == nil {
			w.behind = true
			break
		}
		w.buffer.Reset()
		for i := range batch {
			appendRecord(&w.buffer, &batch[i])
		}
		w.lines += len(batch)
		w.watch(w.appendBuffer)
	}
	w.journal.setWritten(appended)
}

func (w *writer[T]) appendBuffer() error {
	if _, err := w.folder.write(w.file, w.buffer.Bytes()); err != nil || !w.table.Durable {
		return w.named(err)
	}
	return w.named(w.file.Sync())
}

// named puts the journal's path in an error of its file, which has kept the name that it had before its rename.
func (w *writer[T]) named(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = w.journal.path
	}
	return err
}

// watch runs I/O that callers of Flush may be waiting for. If that takes too long they go on, and the journal fails until it ends.
func (w *writer[T]) watch(io func() error) {
	patience := w.folder.timing.write
	if w.table.Durable {
		patience = w.folder.timing.sync
	}
	reported := make(chan struct{})
	watchdog := time.AfterFunc(patience, func() {
		defer close(reported)
		w.report(fmt.Errorf("%s: the disk has not answered for %s", w.journal.path, patience))
	})
	err := io()
	stuck := !watchdog.Stop()
	if stuck {
		<-reported
	}
	if err != nil {
		w.fail(err)
	} else if stuck {
		w.report(nil)
	}
}

// fail gives up the file, which may now end in a part of a line. The next check writes a new one.
func (w *writer[T]) fail(err error) {
	w.report(err)
	w.behind = true
	w.closeFile()
}

func (w *writer[T]) closeFile() {
	if file := w.file; file != nil {
		w.file = nil
		// Closing a large file that has been replaced frees its blocks, which appends must not wait for.
		w.folder.writers.Go(func() { _ = file.Close() })
	}
}

// report sets the journal's error, and logs only when it starts or stops failing.
func (w *writer[T]) report(err error) {
	switch before := w.journal.swapErr(err); {
	case err != nil && before == nil:
		w.folder.log.Error("state is not being saved; serving goes on, but a restart would lose changes", "table", w.table.Name, "error", err)
	case err == nil && before != nil:
		w.folder.log.Info("state is being saved again", "table", w.table.Name)
	}
}

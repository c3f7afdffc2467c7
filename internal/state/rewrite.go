package state

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
)

// rewriteBuffer is how much of a new file is written at a time.
const rewriteBuffer = 256 << 10

// A rewrite is a new file that holds the whole table, and has yet to take the old one's place.
type rewrite struct {
	file  *os.File // nil after an error
	lines int
	err   error

	// oldSize and oldLines say how far the old file went when a compaction began.
	oldSize  int64
	oldLines int
}

// writeAll writes the table beside the journal's file. It uses only the writer's fixed fields, so it may run during appends.
func (w *writer[T]) writeAll() (r rewrite) {
	path := w.journal.path + ".new"
	_ = os.Remove(path) // A router that was killed may have left one. If it stays, the next call says why.
	if r.file, r.err = os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600); r.err != nil {
		return r
	}
	buffer := bytes.NewBufferString(header)
	var record T // Its address escapes, so one variable serves the whole loop.
	for record = range w.table.All {
		r.lines++
		appendRecord(buffer, &record)
		if buffer.Len() < rewriteBuffer {
			continue
		}
		if _, err := w.folder.write(r.file, buffer.Bytes()); err != nil {
			return r.discard(err)
		}
		buffer.Reset()
	}
	if _, err := w.folder.write(r.file, buffer.Bytes()); err != nil {
		return r.discard(err)
	}
	if err := r.file.Sync(); err != nil { // Without this, a power cut could leave the new name on an empty file.
		return r.discard(err)
	}
	return r
}

// discard deletes the new file, whose space a full disk needs.
func (r rewrite) discard(cause error) rewrite {
	if r.file != nil {
		_ = r.file.Close()
		_ = os.Remove(r.file.Name())
	}
	return rewrite{err: cause}
}

// replace makes a rewrite the journal's file.
func (w *writer[T]) replace(r rewrite) error {
	if r.err != nil {
		return r.err
	}
	if err := os.Rename(r.file.Name(), w.journal.path); err != nil {
		return r.discard(err).err
	}
	if w.table.Durable {
		if err := syncFolder(w.folder.path); err != nil {
			return r.discard(err).err
		}
	}
	w.closeFile()
	w.file, w.behind = r.file, false
	w.lines, w.kept = r.lines, r.lines
	return nil
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// startCompaction rewrites the table on another goroutine, while appends go on to the old file.
func (w *writer[T]) startCompaction() {
	w.watch(func() error {
		size, err := w.file.Seek(0, io.SeekEnd)
		if err != nil {
			return w.named(err)
		}
		done, lines := make(chan rewrite, 1), w.lines
		w.compaction = done
		w.folder.writers.Go(func() {
			r := w.writeAll()
			r.oldSize, r.oldLines = size, lines
			done <- r
		})
		return nil
	})
}

// finishCompaction adds what has been appended meanwhile to the new file, and switches to it.
func (w *writer[T]) finishCompaction(r rewrite) {
	w.compaction = nil
	if w.file == nil {
		r.discard(nil) // It lacks the records whose append failed.
		return
	}
	w.watch(func() error {
		if r.err != nil {
			return r.err
		}
		_, err := io.Copy(r.file, io.NewSectionReader(w.file, r.oldSize, math.MaxInt64))
		if err == nil && w.table.Durable {
			err = r.file.Sync()
		}
		if err != nil {
			return r.discard(err).err
		}
		appended := w.lines - r.oldLines
		err = w.replace(r)
		w.lines += appended
		return err
	})
}

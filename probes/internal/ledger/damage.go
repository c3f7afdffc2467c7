package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// inspect refuses, without opening it, a file that SQLite would change just by looking, or that cannot be trusted.
func inspect(path string, info fs.FileInfo) error {
	switch _, err := os.Stat(path + "-wal"); {
	case !info.Mode().IsRegular():
		return errors.New("it is not a file")
	case info.Mode().Perm()&0o002 != 0:
		return errors.New("anybody may write to it, and it holds commands that a probe runs: chmod o-w, or give another --ledger")
	case info.Size() == 1: // SQLite takes that for empty.
		return errors.New("it is not a database")
	case err == nil: // SQLite would fold the log into the file.
		return errors.New("it has a write-ahead log, so it is another program's database")
	}
	return nil
}

// checkWhole finds a file cut within its last page, which SQLite would pad with zeros.
func checkWhole(tx Tx) error {
	var pageSize int64
	if err := tx.querier.QueryRow(`PRAGMA page_size`).Scan(&pageSize); err != nil {
		return fmt.Errorf("it cannot be read: %w", err)
	}
	path, err := filepath.Abs(tx.path) // SQLite was given this cleaned path too.
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err == nil && info.Size()%pageSize != 0 {
		return errors.New("it is corrupt: its last page is cut short")
	}
	return err
}

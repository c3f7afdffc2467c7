package ledger

import (
	"fmt"
	"time"
)

// unixMillis scans Unix milliseconds, where 0 is the zero time.
type unixMillis struct{ *time.Time }

func (i unixMillis) Scan(value any) error {
	milliseconds, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", value)
	}
	*i.Time = time.Time{}
	if milliseconds != 0 {
		*i.Time = time.UnixMilli(milliseconds).UTC()
	}
	return nil
}

func milliseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

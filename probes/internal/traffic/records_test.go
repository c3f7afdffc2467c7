package traffic

import (
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestRecordsSpanPagesWithoutMoving(t *testing.T) {
	const n = 2*recordsPerPage + 1
	var r records
	r.add(record{ttft: unmeasured})
	first := &r[0][0]
	for ms := range n {
		r.add(record{ttft: float32(ms + 1)})
	}
	kit.Equal(t, "the first record's address", &r[0][0], first)
	spread := r.spreadBy(r.scratch(), func(r record) float32 { return r.ttft })
	kit.Equal(t, "count", spread.Count, n)
	kit.Equal(t, "p50", spread.P50, recordsPerPage+1)
	kit.Equal(t, "max", spread.Max, n)
}

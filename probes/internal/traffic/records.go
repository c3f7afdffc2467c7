package traffic

import "github.com/warmgate/warmgate/internal/result"

// unmeasured stands for a time that a request does not have.
const unmeasured = -1

// record is all that stays of a request that succeeded. Its times are in milliseconds.
type record struct{ due, ttft, firstAnswer, tpot, e2e float32 }

const recordsPerPage = 2048

// records grow a page at a time. One slice would be copied as it grew, which doubles the peak of memory.
type records [][]record

func (r *records) add(one record) {
	if len(*r) == 0 || len((*r)[len(*r)-1]) == recordsPerPage {
		*r = append(*r, make([]record, 0, recordsPerPage))
	}
	last := &(*r)[len(*r)-1]
	*last = append(*last, one)
}

func (r *records) spreadBy(of func(record) float32) *result.Spread {
	values := make([]float32, 0, len(*r)*recordsPerPage)
	for _, page := range *r {
		for _, one := range page {
			if value := of(one); value != unmeasured {
				values = append(values, value)
			}
		}
	}
	return spreadOf(values)
}

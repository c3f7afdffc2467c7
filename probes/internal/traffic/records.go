package traffic

import "github.com/warmgate/warmgate/probes/result"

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

// scratch has room for one figure of every record.
func (r *records) scratch() []float32 { return make([]float32, 0, len(*r)*recordsPerPage) }

// spreadBy summarizes one figure of the records. It uses values as scratch space, which may be nil or left from an
// earlier call.
func (r *records) spreadBy(values []float32, of func(record) float32) *result.Spread {
	values = values[:0]
	for _, page := range *r {
		for _, one := range page {
			if value := of(one); value != unmeasured {
				values = append(values, value)
			}
		}
	}
	return spreadOf(values)
}

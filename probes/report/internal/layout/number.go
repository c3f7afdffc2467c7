package layout

import (
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Number shows a value to three digits, or whole with its thousands marked.
func Number(value float64) string {
	if size := math.Abs(value); size < 999.5 || !(size < 1e15) {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	return humanize.Comma(int64(math.RoundToEven(value)))
}

// tick is Number for an axis, where room is short.
func tick(value float64) string {
	switch {
	case value >= 1e6:
		return Number(value/1e6) + "M"
	case value >= 1e3:
		return Number(value/1e3) + "k"
	default:
		return Number(value)
	}
}

package human

import (
	"fmt"
	"math"
	"strings"
	"unicode"
)

// sizeUnits lacks a bare K, M and G: nginx reads those as binary and Kubernetes as decimal.
var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30,
}

// ParseSize reads a number of bytes that is not below least, such as 64MiB.
func ParseSize(text string, least int64) (int64, error) {
	const most = 1 << 40
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := strings.ToLower(text[len(digits):])
	n, isNumber := ParseNumber(digits)
	scale, isUnit := sizeUnits[unit]
	bytes := math.Round(n * scale)
	switch {
	case isNumber && (unit == "k" || unit == "m" || unit == "g"):
		return 0, fmt.Errorf("%[1]s could be binary or decimal; write %[2]g%[3]siB or %[2]g%[3]sB", Quote(text), n, strings.ToUpper(unit))
	case !isNumber || !isUnit:
		return 0, fmt.Errorf("%s is not a size such as 64MiB; the units are B, KiB, MiB, GiB, KB, MB and GB", Quote(text))
	case bytes < float64(least) || bytes > most:
		return 0, fmt.Errorf("%s is not between %dB and %dGiB", Quote(text), least, most>>30)
	default:
		return int64(bytes), nil
	}
}

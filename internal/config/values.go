package config

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
	"unicode"
)

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, unknown("value", text, []string{"true", "false"})
}

// parseNumber also reads 500_000, and the 1e+06 that Helm makes of large integers.
func parseNumber(text string) (n float64, ok bool) {
	n, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

func parseCount(text string, least int) (int, error) {
	n, ok := parseNumber(text)
	// In much of the world 1.000 is a thousand, so no decimal point is taken on trust.
	decimal := strings.Contains(text, ".") && !strings.ContainsAny(text, "eE")
	switch {
	case !ok || decimal || n != math.Trunc(n):
		return 0, fmt.Errorf("%s is not a whole number; write digits only", quote(text))
	case n < float64(least) || n > math.MaxInt32:
		return 0, fmt.Errorf("%s is not between %d and %d", quote(text), least, math.MaxInt32)
	}
	return int(n), nil
}

func parseShare(text string) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	n, ok := parseNumber(digits)
	if percent {
		n /= 100
	}
	if !ok || n < 0 || n > 1 {
		return 0, fmt.Errorf("%s is not a share between 0 and 1, such as 0.2 or 20%%", quote(text))
	}
	return n, nil
}

// sizeUnits lacks a bare K, M and G: nginx reads those as binary and Kubernetes as decimal.
var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30,
}

func parseSize(text string, least int64) (int64, error) {
	const most = 1 << 40
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := strings.ToLower(text[len(digits):])
	n, isNumber := parseNumber(digits)
	scale, isUnit := sizeUnits[unit]
	switch bytes := math.Round(n * scale); {
	case isNumber && (unit == "k" || unit == "m" || unit == "g"):
		return 0, fmt.Errorf("%[1]s could be binary or decimal; write %[2]g%[3]siB or %[2]g%[3]sB", quote(text), n, strings.ToUpper(unit))
	case !isNumber || !isUnit:
		return 0, fmt.Errorf("%s is not a size such as 64MiB; the units are B, KiB, MiB, GiB, KB, MB and GB", quote(text))
	case bytes < float64(least) || bytes > most:
		return 0, fmt.Errorf("%s is not between %dB and %dGiB", quote(text), least, most>>30)
	default:
		return int64(bytes), nil
	}
}

// shortUnits turns "5 minutes" into "5m". Of two words that start alike, the longer comes first.
var shortUnits = strings.NewReplacer(
	"seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m",
	"hours", "h", "hour", "h", "hrs", "h", "hr", "h",
	" ", "",
)

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(shortUnits.Replace(strings.ToLower(text)))
	if err == nil && d >= 0 {
		return d, nil
	}
	if n, ok := parseNumber(text); ok && n > 0 {
		return 0, fmt.Errorf("%s has no unit; write %ss for seconds", quote(text), strconv.FormatFloat(n, 'f', -1, 64))
	}
	return 0, fmt.Errorf("%s is not a length of time such as 500ms, 30s, 10m or 1h", quote(text))
}

func parseAddress(text string) (string, error) {
	if isPort(text) {
		return "", fmt.Errorf("%[1]s has no host; write 127.0.0.1:%[1]s for this machine only, or :%[1]s for every interface", text)
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil || !isPort(port) || (host != "" && !isHost(host)) {
		return "", fmt.Errorf("%s is not a HOST:PORT such as 127.0.0.1:8080, :8080 or [::1]:8080", quote(text))
	}
	return strings.ToLower(text), nil
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// isHost reports whether text is an IP address with no zone, or could be a DNS name.
func isHost(text string) bool {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Zone() == ""
	}
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._", r)
	})
}

// isToken reports whether text is printable ASCII with no spaces, and so is safe in a header or a log.
func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

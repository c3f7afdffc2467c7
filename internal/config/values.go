package config

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/human"
)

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
	n, isNumber := human.ParseNumber(digits)
	scale, isUnit := sizeUnits[unit]
	switch bytes := math.Round(n * scale); {
	case isNumber && (unit == "k" || unit == "m" || unit == "g"):
		return 0, fmt.Errorf("%[1]s could be binary or decimal; write %[2]g%[3]siB or %[2]g%[3]sB", human.Quote(text), n, strings.ToUpper(unit))
	case !isNumber || !isUnit:
		return 0, fmt.Errorf("%s is not a size such as 64MiB; the units are B, KiB, MiB, GiB, KB, MB and GB", human.Quote(text))
	case bytes < float64(least) || bytes > most:
		return 0, fmt.Errorf("%s is not between %dB and %dGiB", human.Quote(text), least, most>>30)
	default:
		return int64(bytes), nil
	}
}

func parseAddress(text string) (string, error) {
	if isPort(text) {
		return "", fmt.Errorf("%[1]s has no host; write 127.0.0.1:%[1]s for this machine only, or :%[1]s for every interface", text)
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil || !isPort(port) || (host != "" && !isHost(host)) {
		return "", fmt.Errorf("%s is not a HOST:PORT such as 127.0.0.1:8080, :8080 or [::1]:8080", human.Quote(text))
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

package config

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/human"
)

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

package http1

import (
	"bytes"
	"strings"
)

// Is reports whether text equals ascii, ignoring case. Equal lengths rule out the non-ASCII letters that Unicode
// folds to "k" and "s".
func Is(text []byte, ascii string) bool {
	return len(text) == len(ascii) && bytes.EqualFold(text, []byte(ascii))
}

// HasPrefix reports whether text starts with ascii, ignoring case.
func HasPrefix(text []byte, ascii string) bool {
	return len(text) >= len(ascii) && bytes.EqualFold(text[:len(ascii)], []byte(ascii))
}

// hasToken reports whether a comma-separated field value holds token.
func hasToken(value, token []byte) bool {
	for item := range bytes.SplitSeq(value, []byte{','}) {
		if bytes.EqualFold(bytes.Trim(item, " \t"), token) {
			return true
		}
	}
	return false
}

var hopByHop = [...]string{
	"connection", "keep-alive", "proxy-connection", "proxy-authenticate", "proxy-authorization",
	"te", "trailer", "transfer-encoding", "upgrade",
}

// HopByHop reports whether a proxy must drop the field (RFC 9110, section 7.6.1),
// given the message's Connection value.
func HopByHop(name, connection []byte) bool {
	for _, hop := range &hopByHop {
		if Is(name, hop) {
			return true
		}
	}
	return len(connection) > 0 && hasToken(connection, name)
}

// IsToken reports whether name is a token (RFC 9110, section 5.6.2), as every field name must be.
func IsToken(name []byte) bool {
	for _, c := range name {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		if !letter && c != '-' && (c < '0' || c > '9') && strings.IndexByte("!#$%&'*+.^_`|~", c) < 0 {
			return false
		}
	}
	return len(name) > 0
}

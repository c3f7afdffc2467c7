// Package human reads files, words and values as people write them, and says what to fix.
package human

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText describes input with NUL bytes in it. Callers put "FILE is" or "the file is" before it.
var ErrNotText = errors.New("not a text file, or is UTF-16 without a byte order mark; save it as UTF-8")

// UTF8Reader drops a byte order mark, and converts UTF-16 that has one. Other bytes pass unchanged.
func UTF8Reader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// maxFileSize is room for tens of thousands of keys or tenants.
const maxFileSize = 4 << 20

// ReadText returns a file as [DecodeText] does, and refuses one over 4 MiB.
func ReadText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	text, ok := DecodeText(data)
	if !ok {
		return "", fmt.Errorf("%s is %w", path, ErrNotText)
	}
	return text, nil
}

// invisibles normalizes line ends, and the invisible characters that come with text pasted from a web page.
var invisibles = strings.NewReplacer(
	"\r\r\n", "\n", "\r\n", "\n", "\r", "\n",
	"\u00a0", " ", "\u200b", "", "\ufeff", "",
)

// DecodeText returns data as UTF-8 with plain line ends and no trailing spaces, and reports whether it is text.
// Invalid bytes become U+FFFD, so that they do no harm in a comment.
func DecodeText(data []byte) (text string, ok bool) {
	data, err := io.ReadAll(UTF8Reader(bytes.NewReader(data)))
	if err != nil {
		return "", false
	}
	lines := strings.Split(invisibles.Replace(strings.ToValidUTF8(string(data), "\ufffd")), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t")
	}
	text = strings.Join(lines, "\n")
	return text, !strings.Contains(text, "\x00")
}

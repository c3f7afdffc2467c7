// Package human reads files, words and values as people write them, and says what to fix.
package human

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is room for thousands of replicas or keys.
const maxFileSize = 1 << 20

// ReadText returns a file as clean UTF-8, however an editor saved it.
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
		return "", fmt.Errorf("%s is not a text file; save it as UTF-8", path)
	}
	return text, nil
}

// invisibles mends line ends, and what comes along unseen with text pasted from a page.
var invisibles = strings.NewReplacer(
	"\r\r\n", "\n", "\r\n", "\n", "\r", "\n",
	"\u00a0", " ", "\u200b", "", "\ufeff", "",
)

// DecodeText turns bytes that are not UTF-8 into U+FFFD, so that they do no harm in a comment.
func DecodeText(data []byte) (text string, ok bool) {
	// With no byte order mark, UTF-16 shows by the zero half of its first character.
	unmarked := unicode.UTF8
	switch {
	case len(data) < 2:
	case data[0] == 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case data[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), data)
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

package launch

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestSecretsAreHiddenHoweverWritesSplitThem(t *testing.T) {
	var s secrets
	s.add("open-sesame", "open-sesame-wider", "first line\nsecond line", `q"uote`)
	hub := "hf_" + strings.Repeat("x", 34)
	random := rand.New(rand.NewPCG(1, 2))
	for _, end := range []string{"\n", "\r", " "} { // The last makes one endless line.
		text := strings.Repeat(`open-sesame, second line, q\"uote, `+hub+end, 4000) + "open-sesame-wider"
		var log strings.Builder
		h := redactor{secrets: &s, write: func(text string) { log.WriteString(text) }}
		for len(text) > 0 {
			n := min(random.IntN(700), len(text))
			_, _ = h.Write([]byte(text[:n]))
			text = text[n:]
			kit.Equal(t, "it holds too much", len(h.pending) > maxLine, false)
		}
		h.flush()
		kit.Equal(t, "log", log.String(), strings.Repeat("***, ***, ***, ***"+end, 4000)+"***")
	}
}

func TestTheCapKeepsHeadAndTail(t *testing.T) {
	for text, want := range map[string]string{
		"abc":                        "abc",
		"abcdefg":                    "abcdefg",
		"abcdefghijklmnopqrstuvwxyz": "abcd\n[warmgate left out 19 bytes here]\nxyz",
	} {
		file, err := os.Create(filepath.Join(t.TempDir(), "log"))
		kit.Must(t, err)
		capped := cappedFile{file: file, head: 4, tailSize: 3}
		for _, letter := range text {
			capped.write(string(letter))
		}
		kit.Must(t, capped.close())
		kit.Equal(t, "log", read(t, file.Name()), want)
	}
}

func TestCloseTakesAllThatWasWritten(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "log"), strings.Repeat("a line\n", 30_000)+"no end"
	output, log, err := openLog(path, new(secrets))
	kit.Must(t, err)
	defer output.Close()
	_, err = output.WriteString(text)
	kit.Must(t, err)
	kit.Must(t, log.close())
	kit.Equal(t, "log", read(t, path), text)
}

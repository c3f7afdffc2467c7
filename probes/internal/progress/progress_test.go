package progress

import (
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestMain(m *testing.M) { kit.Main(m) }

// timeless drops the minutes and seconds.
func timeless(text string) string {
	return regexp.MustCompile(`\[\d\d:\d\d\]`).ReplaceAllString(text, "[]")
}

func TestAPipeGetsPlainLines(t *testing.T) {
	r, w, err := os.Pipe()
	kit.Must(t, err)
	defer r.Close()
	p := New(w)
	p.Doing("step %d", 1)
	p.Say("%s said %s", "engine", "100%d\x1b[2J\r\n")
	p.Close()
	kit.Must(t, w.Close())
	got, err := io.ReadAll(r)
	kit.Must(t, err)
	kit.Equal(t, "output", timeless(string(got)), "[] step 1\n"+`[] engine said 100%d\x1b[2J\r\n`+"\n")
}

func TestLinesFromManyGoroutinesStayWhole(t *testing.T) {
	var out strings.Builder
	p := New(&out)
	var sayers sync.WaitGroup
	for range 20 {
		sayers.Go(func() { p.Doing("line") })
	}
	sayers.Wait()
	kit.Equal(t, "output", timeless(out.String()), strings.Repeat("[] line\n", 20))
}

package workload

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const (
	firstLine  = `{"timestamp": 0, "input_length": 600, "output_length": 50, "hash_ids": [0, 1]}`
	secondLine = `{"timestamp": 2.5, "input_length": 512, "output_length": 0, "hash_ids": [0]}`
	clean      = firstLine + "\n" + secondLine + "\n"
)

func readAll(r io.Reader) (requests []Request, err error) {
	for request, err := range ReadMooncake(r) {
		if err != nil {
			return requests, err
		}
		requests = append(requests, request)
	}
	return requests, nil
}

func TestTraceReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := []Request{
		{Input: 600, Output: 50, Blocks: []uint64{0, 1}},
		{At: 2500 * time.Microsecond, Input: 512, Blocks: []uint64{0}},
	}
	for name, text := range map[string]string{
		"clean":            clean,
		"BOM":              "\ufeff" + clean,
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", "\n \t\n"),
		"no final newline": strings.TrimSpace(clean),
		"whole floats":     strings.ReplaceAll(clean, "600", "600.0"),
		"other fields":     strings.ReplaceAll(clean, "{", `{"model": "m", `),
	} {
		if got, err := readAll(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBadLineIsNamedByNumber(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(firstLine, from, to, 1) }
	for _, tc := range []struct{ line, want string }{
		{firstLine[:40], "want one JSON object a line"},
		{"[" + firstLine + "]", "want one JSON object a line"},
		{edit("timestamp", "time"), "timestamp"},
		{edit(": 0", ": -1"), "timestamp"},
		{edit(": 0", ": 1e300"), "timestamp"},
		{edit("600", `"600"`), "input_length: unexpected string"},
		{edit("600", "600.5"), "input_length"},
		{edit("50", "null"), "output_length"},
		{edit("50", "-50"), "output_length"},
		{edit("0, 1", ""), "hash_ids: 0 ids for 600 tokens"},
		{edit("0, 1", "0, 1, 2"), "hash_ids: 3 ids for 600 tokens"},
		{"{\x00}\x00", "the file is not a text file, or is UTF-16 without a byte order mark"},
		{strings.Repeat("x", 2*maxLine), "longer than 1 MiB"},
	} {
		got, err := readAll(strings.NewReader(firstLine + "\n\n" + tc.line + "\n" + secondLine))
		if len(got) != 1 || err == nil || !strings.HasPrefix(err.Error(), "line 3: "+tc.want) {
			t.Errorf("%.90s: got %d requests and %v, want %q", tc.line, len(got), err, tc.want)
		}
	}
}

func TestFailedReadIsNotTakenForTheEndOrABadLine(t *testing.T) {
	failure := errors.New("disk failed")
	for _, text := range []string{clean, clean + firstLine[:40]} {
		got, err := readAll(io.MultiReader(strings.NewReader(text), iotest.ErrReader(failure)))
		if len(got) != 2 || !errors.Is(err, failure) {
			t.Errorf("got %d requests and %v", len(got), err)
		}
	}
}

func TestReplayCountsFromTheFirstLineAndNeverGoesBack(t *testing.T) {
	at := func(ms string) string { return strings.Replace(firstLine, ": 0", ": "+ms, 1) + "\n" }
	var times []time.Duration
	var failure error
	for request, err := range ReplayMooncake(strings.NewReader(at("1700000000000") + at("1700000000000") + at("1700000002000") + at("5"))) {
		failure = err
		if err == nil {
			times = append(times, request.At.Round(time.Millisecond))
		}
	}
	if !reflect.DeepEqual(times, []time.Duration{0, 0, 2 * time.Second}) || failure == nil || !strings.HasPrefix(failure.Error(), "line 4: timestamp: earlier") {
		t.Errorf("got %v and %v", times, failure)
	}
}

func FuzzReplayMooncake(f *testing.F) {
	f.Add(clean)
	f.Fuzz(func(t *testing.T, text string) {
		var latest time.Duration
		for r, err := range ReplayMooncake(strings.NewReader(text)) {
			if err == nil && (r.At < latest || r.Input < 0 || r.Output < 0 || r.Input > (len(r.Blocks)+1)*BlockSize) {
				t.Errorf("took %+v", r)
			}
			latest = r.At
		}
	})
}

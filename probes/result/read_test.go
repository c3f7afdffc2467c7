package result

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	foreignMatrix    = `{"status": "DONE", "rows": [{"profileId": "p", "status": "FAIL_OR_BLOCKED_X", "nativeStatus": null, "extra": [1]}]}`
	foreignReadiness = `{"passed": true, "replicas": [{"replica": 0, "ready_seconds_since_script": 2.5}], "unique_H100s": 8, "unique_L4s": 2}`
)

func frozen(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", "v1", name+".json"))
	must(t, err)
	return data
}

func encoded(t testing.TB, r Result) []byte {
	var out bytes.Buffer
	must(t, Encode(&out, r))
	return out.Bytes()
}

// The files in testdata/v1 stand for those that users keep. Never edit them.
func TestFrozenFilesOpenWhole(t *testing.T) {
	results, err := ReadAll("testdata/v1")
	must(t, err)
	equal(t, "kinds with a frozen file", len(results), len(kinds()))
	for _, r := range results {
		var before, after any
		must(t, json.Unmarshal(frozen(t, Name(r)), &before))
		must(t, json.Unmarshal(encoded(t, r), &after))
		mustKeep(t, Name(r), before, after)
	}
}

// mustKeep allows fields to be added, and none to be lost or changed.
func mustKeep(t *testing.T, at string, before, after any) {
	switch before := before.(type) {
	case map[string]any:
		after, _ := after.(map[string]any)
		for key, value := range before {
			_, kept := after[key]
			equal(t, at+"/"+key+" kept", kept, true)
			mustKeep(t, at+"/"+key, value, after[key])
		}
	case []any:
		after, _ := after.([]any)
		equal(t, at+" length", len(after), len(before))
		for i := range min(len(before), len(after)) {
			mustKeep(t, fmt.Sprint(at, "/", i), before[i], after[i])
		}
	default:
		equal(t, at, after, before)
	}
}

func TestOtherToolsFilesAreKnownByShape(t *testing.T) {
	r, err := parse("f", []byte(foreignMatrix))
	must(t, err)
	equal(t, "outcome", r.Outcome(), Fail)
	equal(t, "GPU return", r.(*Qualification).Rows[0].GPUReturned, nil)

	r, err = parse("f", []byte(foreignReadiness))
	must(t, err)
	equal(t, "GPUs", *r.(*Readiness).DistinctGPUs, 10)
	equal(t, "an unknown start is written as a number", bytes.Contains(encoded(t, r), []byte("started_seconds")), false)
}

func TestWindowsTextReadsAsClean(t *testing.T) {
	clean := frozen(t, "qualification")
	want, err := parse("f", clean)
	must(t, err)
	crlf := bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
	must(t, err)
	for name, data := range map[string][]byte{"CRLF": crlf, "BOM": append([]byte("\ufeff"), clean...), "UTF-16": utf16} {
		got, err := parse("f", data)
		must(t, err)
		equal(t, name, reflect.DeepEqual(got, want), true)
	}
}

func TestAByteThatIsNotUTF8DoesNotRefuseAResult(t *testing.T) {
	r, err := parse("f", []byte("{\"passed\": true, \"replicas\": [{\"model\": \"caf\xe9\"}]}"))
	must(t, err)
	equal(t, "model", r.(*Readiness).Replicas[0].Model, "caf\ufffd")
}

func TestBadFileGivesLineAndCause(t *testing.T) {
	const head = "{\n\"schema\": \"warmgate.qualification/v1\",\n"
	for _, c := range []struct{ text, want string }{
		{"", "1: the file is empty"},
		{head + "\"rows\": [,]}", "3: invalid character ','"},
		{head + "\"rows\": [\n{\"status\": \"PA", "4: the file is cut short"},
		{head + "\"rows\": [\n\n", "3: the file is cut short"},
		{head + "\"rows\": []}\n{}", "4: more text follows"},
		{head + "\"rows\": [],\n\"rows\": []}", `4: duplicate key "rows"`},
		{head + "\"rows\":\n{}}", "3: wrong type: /rows must be a list"},
		{head + "\"rows\": [{\"status\": \"PASS\"},\n{\"mainPhaseNormal\": \"6\"}]}", "4: wrong type: /rows/1/mainPhaseNormal must be a whole number"},
		{head + "\"written\": \"today\"}", "3: wrong type: /written must be an RFC 3339 time"},
		{head + "\"counts\": {\"\\u001b\": []}}", `3: wrong type: /counts/\x1b must be`},
		{head + "\"rows\": [{\"status\": \"PASS\"}, {\n\"status\": \"PASSED\"}]}", `4: unknown status word "PASSED"`},
		{head + "\"rows\": [{\"status\": \"PASS\"},\n{\n\"model\": \"m\"}]}", "4: /rows/1/status is missing"},
		{head + "\"rows\": [{\"status\": \"PASS\", \"gates\": [\n{\"verdict\": \"ok\"}]}]}", `4: unknown verdict "ok"`},
		{head + "\"status\": \"DONE\"}", `3: unknown status word "DONE"`},
		{head + "\"attempts\": [{\"outcome\": \"won\"}]}", `3: unknown outcome "won"`},
		{"{\"passed\": true, \"replicas\": [],\n\"status\": \"OK\"}", `2: unknown status word "OK"`},
		{"{\"passed\": true, \"replicas\": [],\n\"unique_L4s\": -1}", "2: wrong type: /unique_L4s"},
		{"{\n\"schema\": \"warmgate.readiness/v2\", \"replicas\": 7}", `2: schema "warmgate.readiness/v2" is newer`},
		{"{\n\"schema\": \"warmgate.weather/v1\"}", `2: unknown kind of result "warmgate.weather/v1"`},
		{"[{\"model\": \"m\", \"configured_len\": 1, \"status\": \"success\"},\n{\"tp\": \"2\"}]", "2: wrong type: /1/tp must be a whole number"},
		{"[{\"model\": \"m\", \"status\": \"success\",\n\"configured_len\": -1}]", "2: out of range: /0/configured_len is -1"},
		{"{\"campaign_id\": \"c\", \"live_boundary\": {\n\"restored\": \"no\"}}", "2: wrong type: /live_boundary/restored must be true or false"},
		{"{\x00}\x00", "1: the file is not a text file, or is UTF-16 without a byte order mark"},
		{"[1]", "1: unknown kind of result"},
		{"null", "1: unknown kind of result"},
		{"\n" + strings.Repeat("[", maxDepth+1), "2: too deep"},
		{"[" + strings.Repeat("0,", maxEntries+1), "1: too large"},
		{strings.Repeat(" ", maxBytes+1), "1: too large"},
	} {
		if _, err := parse("f.json", []byte(c.text)); err == nil || !strings.HasPrefix(err.Error(), "f.json:"+c.want) {
			t.Errorf("%.100q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestFolderMustHoldOnlyGoodResults(t *testing.T) {
	dir := t.TempDir()
	_, err := ReadAll(dir)
	equal(t, "empty folder refused", strings.Contains(fmt.Sprint(err), "no result file"), true)

	must(t, WriteFile(filepath.Join(dir, "readiness.json"), []byte(foreignReadiness)))
	for _, path := range []string{dir, filepath.Join(dir, "readiness.json")} {
		results, err := ReadAll(path)
		must(t, err)
		equal(t, "results", len(results), 1)
	}

	must(t, WriteFile(filepath.Join(dir, "qualification.json"), []byte("{")))
	_, err = ReadAll(dir)
	equal(t, "error", fmt.Sprint(err), filepath.Join(dir, "qualification.json")+":1: the file is cut short")
}

func FuzzRead(f *testing.F) {
	for _, seed := range [][]byte{frozen(f, "qualification"), frozen(f, "readiness"), frozen(f, "context"), frozen(f, "load"), frozen(f, "campaign"), []byte(foreignContext), []byte(foreignCampaign), []byte(foreignMatrix), []byte(foreignReadiness)} {
		f.Add(seed)
	}
	located := regexp.MustCompile(`^f:[1-9]\d*: [^\p{Cc}\p{Cf}]+$`)
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := parse("f", data)
		if err != nil {
			if !located.MatchString(err.Error()) {
				t.Fatalf("not FILE:LINE: cause: %q", err)
			}
			return
		}
		// A file known by its shape must be known again, and read the same.
		first := encoded(t, r)
		again, err := parse("f", first)
		must(t, err)
		equal(t, "second encoding", string(encoded(t, again)), string(first))
	})
}

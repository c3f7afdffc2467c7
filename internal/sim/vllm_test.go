package sim

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// captured returns a request, if it had a body, and what real vLLM replied to it.
func captured(t *testing.T, name string) (request string, r reply) {
	t.Helper()
	path := filepath.Join("..", "engine", "testdata", "vllm", name)
	sent, err := os.ReadFile(path + ".request.json")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	wire, err := os.ReadFile(path + ".http")
	if err != nil {
		t.Fatal(err)
	}
	resp, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(wire)), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(sent), reply{status: resp.StatusCode, header: resp.Header, body: string(body)}
}

// exactValues matches the JSON paths whose values owe nothing to the model or the moment.
var exactValues = regexp.MustCompile(`\.(object|type|role|model|owned_by|status|code|index|sequence_number|` +
	`(finish_|stop_)?reason|(completion|output)_tokens|detail|error)$`)

// outline lists a reply's lines, with each JSON value as its paths and their types. Nulls are left out.
func outline(body string) []string {
	var lines []string
	for line := range strings.Lines(body) {
		if data := strings.TrimPrefix(line, "data: "); gjson.Valid(data) {
			lines = append(lines, slices.Sorted(slices.Values(paths("", gjson.Parse(data))))...)
		} else {
			lines = append(lines, line)
		}
	}
	return lines
}

func paths(path string, value gjson.Result) (found []string) {
	switch {
	case value.Type == gjson.Null:
	case path == ".tokens":
		found = paths(".tokens.0", value.Get("0"))
	case value.Type == gjson.JSON:
		found = []string{path + " " + value.Raw[:1]}
		for key, member := range value.ForEach {
			found = append(found, paths(path+"."+key.String(), member)...)
		}
	case path == ".error.param" && strings.HasPrefix(value.Str, "body."): // where Python's parser gave up
	case exactValues.MatchString(path) || strings.Contains(value.Str, "fixture") || value.Str == "resp_chosen":
		found = []string{path + " " + value.Raw}
	default:
		found = []string{fmt.Sprint(path, " ", value.Type)}
	}
	return found
}

func TestVLLMDialectMatchesTheRealEngine(t *testing.T) {
	c := start(t, Config{Instant: true, Models: []string{"smollm2", "smollm2-alias"}, MaxModelLen: 2048, APIKey: "right"})
	c.header.Set("X-Request-Id", "fixture")
	c.header.Set("Authorization", "Bearer right")
	request, stored := captured(t, "responses")
	realID, simulatedID := stored.field("id"), c.post(responsesPath, "%s", request).field("id")

	for path, names := range map[string]string{
		chatPath:                       "chat chat_cached chat_alias chat_stream chat_stream_usage no_model unknown_model bad_json unauthorized",
		completionsPath:                "completions completions_stream completions_stream_usage too_long too_long_stream",
		responsesPath:                  "responses responses_stream responses_followup responses_followup_unknown responses_chosen_id",
		"/v1/responses/" + simulatedID: "responses_get",
		"/v1/responses/resp_unknown":   "responses_get_unknown",
		"/v1/messages":                 "messages messages_stream",
		"/v1/messages/count_tokens":    "messages_count_tokens",
		"/v1/models":                   "models models_wrong_key",
		"/tokenize":                    "tokenize",
		"/health":                      "health",
		"/version":                     "version",
		"/props":                       "props props_wrong_key",
	} {
		for name := range strings.FieldsSeq(names) {
			t.Run(name, func(t *testing.T) {
				request, want := captured(t, name)
				method, key := http.MethodPost, "right"
				if request == "" {
					method = http.MethodGet
				}
				if name == "unauthorized" || strings.HasSuffix(name, "wrong_key") {
					key = "wrong"
				}
				c.header.Set("Authorization", "Bearer "+key)
				got := c.do(t.Context(), method, path, strings.ReplaceAll(request, realID, simulatedID)).expect(t, want.status)
				equal(t, "is chunked", got.header.Get("Content-Length") == "", want.header.Get("Content-Length") == "")
				equal(t, "content type", got.header.Get("Content-Type"), want.header.Get("Content-Type"))
				if got, want := outline(got.body), outline(want.body); !slices.Equal(got, want) {
					t.Errorf("got\n%q\nwant\n%q", got, want)
				}
			})
		}
	}
}

func TestVLLMMetricsAreTheRealEngines(t *testing.T) {
	_, want := captured(t, "metrics")
	got := start(t, Config{}).get("/metrics").expect(t, http.StatusOK)
	types := regexp.MustCompile(`# TYPE .*\n`).FindAllString(got.body, -1)
	equal(t, "metrics", len(types), len(vllmMetrics(Config{Models: []string{""}}, 0, Stats{})))
	for _, line := range types {
		equal(t, "vLLM has "+line, strings.Contains(want.body, line), true)
	}
	for _, series := range regexp.MustCompile(`(vllm:\w+)\{(.*)\}`).FindAllStringSubmatch(got.body, -1) {
		for _, label := range regexp.MustCompile(`\w+="`).FindAllString(series[2], -1) {
			equal(t, series[1]+" has "+label, regexp.MustCompile(series[1]+`\{(.*,)?`+label).MatchString(want.body), true)
		}
	}
}

package client

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestMain(m *testing.M) { kit.Main(m) }

const (
	usage = `"usage":{"prompt_tokens":9,"completion_tokens":2}`
	paris = `data: {"choices":[{"delta":{"content":"Paris"}}]}` + "\n\n"
	stop  = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\n" + `data: {"choices":[],` + usage + "}\n\n"
	done  = "data: [DONE]\n\n"
)

func whole(body string) Exchange  { return Exchange{Status: 200, Reply: []byte(body)} }
func stream(body string) Exchange { return Exchange{Status: 200, Events: true, Reply: []byte(body)} }

func withMessage(members string) Exchange {
	return whole(`{"choices":[{"message":{` + members + `},"finish_reason":"stop"}],` + usage + "}")
}

func saying(content string) Exchange { return withMessage(`"content":"` + content + `"`) }

func TestNormalAnswers(t *testing.T) {
	for name, x := range map[string]Exchange{
		"whole":                saying("Paris."),
		"a number":             saying("4"),
		"another script":       saying("巴黎"),
		"code":                 saying(`if a < b || c > d {\n\treturn\n}`),
		"closed reasoning":     saying("<think>hm</think> Paris"),
		"opened by the prompt": saying("hm</think>Paris"),
		"parsed reasoning":     withMessage(`"reasoning":"hm","content":"Paris"`),
		"stream":               stream(paris + stop + done),
		"CRLF and comments":    stream(strings.ReplaceAll(": ping\n\n"+paris+stop+done, "\n", "\r\n")),
		"no space":             stream(strings.ReplaceAll(paris+stop+done, "data: ", "data:")),
		"data on two lines":    stream(strings.Replace(paris, "[", "\ndata: [", 1) + stop + done),
		"timings after [DONE]": stream(paris + stop + done + "event: " + MetricsEvent + "\ndata: {}\n\n"),
	} {
		kit.Equal(t, name, x.Answer().Abnormal(), "")
	}
}

func TestAbnormalAnswersSayWhy(t *testing.T) {
	for _, c := range []struct {
		x      Exchange
		why    string
		failed bool // a client would have noticed
	}{
		{Exchange{Error: "connection refused"}, "connection refused", true},
		{Exchange{Status: 503, Reply: []byte("busy\x1b[2J")}, `status 503: "busy\x1b[2J"`, true},
		{Exchange{Status: 200, Events: true, Reply: []byte(paris + stop + done), Error: "unexpected EOF"}, "broke off", true},
		{whole(`{"error":{"message":"oom"}}`), "an error under status 200", true},
		{stream(paris + `data: {"object":"error"}` + "\n\n" + done), "an error under status 200", false},
		{stream(paris + `data: {"error":{"message":"oom"}}` + "\n\n" + done), "oom", true},
		{stream(paris + strings.Replace(stop, "stop", "abort", 1) + done), "aborted", false},
		{stream(paris + `data: {"choices":[{"index":1,"delta":{"content":"R"}}]}` + "\n\n" + stop + done), "not a whole answer", false},
		{whole("<html>"), "not a chat reply", false},
		{whole("{}"), "not a whole answer", false},
		{stream(paris + strings.Replace(stop, "stop", "length", 1) + done), `finish reason is "length"`, false},
		{stream(paris + stop), "0 [DONE]", false},
		{stream(paris + stop + "data: [DONE]\n"), "0 [DONE]", false},
		{stream(paris + stop + done + done), "2 [DONE]", false},
		{stream(paris + stop + done + paris), "after [DONE]", false},
		{saying(` \n`), "empty", false},
		{withMessage(`"content":null`), "empty", false},
		{saying("<think>hm"), "never gave way", false},
		{saying("<think>a</think>b<think>c"), "never gave way", false},
		{saying("[THINK]hm[/THINK]"), "never gave way", false},
		{withMessage(`"reasoning_content":"hm"`), "never gave way", false},
		{saying("Paris<|im_end|>"), "control token <|im_end|>", false},
		{saying("Paris<｜end▁of▁sentence｜>"), "control token", false},
		{saying("Paris</s>"), "control token", false},
		{stream(strings.Replace(paris, "Paris", "a<|eot", 1) + strings.Replace(paris, "Paris", "_id|>", 1) + stop + done), "<|eot_id|>", false},
		{saying("!!!!!!"), "unreadable", false},
		{saying("Par\xffis"), "unreadable", false},
		{saying(`Par\u0000is`), "unreadable", false},
		{stream(paris + strings.Replace(stop, ":2", ":0", 1) + done), "9 prompt and 0 output", false},
	} {
		if a := c.x.Answer(); !strings.Contains(a.Abnormal(), c.why) || a.Failed != c.failed {
			t.Errorf("%q: %q, failed %v; want %q, %v", c.x.Reply, a.Abnormal(), a.Failed, c.why, c.failed)
		}
	}
}

func captured(t *testing.T, name string) Exchange {
	t.Helper()
	wire, err := os.ReadFile("../../../internal/engine/testdata/" + name + ".http")
	kit.Must(t, err)
	reply, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(wire)), nil)
	kit.Must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	kit.Must(t, err)
	return Exchange{Status: reply.StatusCode, Events: IsStream(reply.Header), Reply: body}
}

// The captures ran into their limit of four tokens, which must be all that is wrong with them.
func TestRealEnginesAnswers(t *testing.T) {
	for _, name := range []string{
		"vllm/chat", "vllm/chat_stream_usage", "vllm/pd_chat_decode", "vllm/pd_chat_stream_usage_decode", "llamacpp/chat", "llamacpp/chat_stream_usage",
	} {
		a := captured(t, name).Answer()
		kit.Equal(t, name, a.Abnormal(), `its finish reason is "length", not "stop"`)
		a.Finish = "stop"
		kit.Equal(t, name+", had it stopped", a.Abnormal(), "")
		kit.Equal(t, name, fmt.Sprintf("%.15s%d", a.Content, a.Usage.Completion), "The capital of 4")
	}
	kit.Equal(t, "cached tokens", *captured(t, "vllm/chat_cached").Answer().Usage.Details.Cached, 32)
	for _, name := range []string{"vllm/too_long_stream", "vllm/unauthorized", "llamacpp/too_long_stream", "llamacpp/bad_json"} {
		kit.Equal(t, name+" failed", captured(t, name).Answer().Failed, true)
	}
}

func TestStreamedCallsAreJoined(t *testing.T) {
	piece := func(function string) string {
		return `data: {"choices":[{"delta":{"tool_calls":[{"function":` + function + "}]}}]}\n\n"
	}
	a := stream(piece(`{"name":"f"}`) + piece(`{"arguments":"[1,"}`) + piece(`{"name":null,"arguments":"2]"}`) + piece(`{"name":"g","arguments":"{}"}`) + done).Answer()
	kit.Equal(t, "calls", fmt.Sprint(a.Calls), "[{f [1,2]} {g {}}]")
}

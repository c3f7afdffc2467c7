package soak_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/tidwall/gjson"
)

// outcome is what became of a request, as its client saw it.
type outcome string

const (
	completed outcome = "completed" // with exactly its own answer
	failed    outcome = "failed"    // by an error status, an error event or a broken connection
	aborted   outcome = "aborted"   // by its client
	wrong     outcome = "wrong"     // anything else
)

type result struct {
	outcome             outcome
	status              int // 0 if no reply was read
	replica, responseID string
	detail              string
}

// judge takes a reply's body as far as it was read, and the error that ended it.
func judge(r request, status int, body string, err error) result {
	a := readAnswer(r, body)
	verdict := func(o outcome, format string, args ...any) result {
		return result{outcome: o, status: status, responseID: a.responseID, detail: fmt.Sprintf(format, args...)}
	}
	// Its engine may have restarted or been removed, and the routers remember few.
	forgotten := status == http.StatusNotFound && r.previous != ""
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return verdict(wrong, "the reply hung")
	case status != http.StatusOK && status < http.StatusInternalServerError && !forgotten:
		return verdict(wrong, "a good request was refused: %.300s", body)
	case status == http.StatusOK && !strings.HasPrefix(r.answer, a.text):
		return verdict(wrong, "the answer is not its own: got %.200q, want %.200q", a.text, r.answer)
	case errors.Is(err, errLeft):
		return verdict(aborted, "")
	case status != http.StatusOK || a.failed || err != nil:
		return verdict(failed, "error %v: %s", err, body[max(len(body)-300, 0):])
	case a.text != r.answer || !a.ended || a.garbled:
		return verdict(wrong, "a reply that is not whole looks so: %.2000q", body)
	default:
		return verdict(completed, "")
	}
}

type answer struct {
	text, responseID       string
	ended, failed, garbled bool
}

func readAnswer(r request, body string) (a answer) {
	if !r.stream {
		if a.ended = gjson.Valid(body); a.ended {
			a.text = gjson.Get(body, r.text).Str
		}
		if r.api == responsesAPI {
			a.responseID = gjson.Get(body, "id").Str
		}
		return a
	}
	var text strings.Builder
	for line := range strings.Lines(body) {
		data, isData := strings.CutPrefix(line, "data: ")
		switch {
		case !isData || !strings.HasSuffix(data, "\n"):
		case data == "[DONE]\n":
			a.ended = true
		case !gjson.Valid(data):
			a.garbled = true
		default:
			event := gjson.GetMany(data, r.delta, "type", "error")
			text.WriteString(event[0].Str)
			a.failed = a.failed || event[1].Str == "error" || event[2].IsObject()
			if event[1].Str == "response.completed" || event[1].Str == "response.incomplete" {
				a.ended, a.responseID = true, gjson.Get(data, "response.id").Str
			}
		}
	}
	a.text = text.String()
	return a
}

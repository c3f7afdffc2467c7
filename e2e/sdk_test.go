//go:build e2e && linux

package e2e

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"
)

// params are the keyword arguments of an SDK method.
type params = map[string]any

// An sdk makes one call at a time with the official Python clients.
type sdk struct {
	*process
	orders  *json.Encoder
	answers *bufio.Reader
	unread  bool // a call's outcome has not been read yet
}

func startSDK(t *testing.T) *sdk {
	t.Helper()
	script, err := filepath.Abs("python/sdk_driver.py")
	must(t, err)
	cmd := exec.Command(installed(t, "venv/bin/python"), script)
	cmd.Env = environment()
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	return &sdk{process: startProcess(t, "sdk", cmd), orders: json.NewEncoder(stdin), answers: bufio.NewReader(stdout)}
}

func (s *sdk) call(t *testing.T, to endpoint, method string, p params) reply {
	t.Helper()
	s.begin(t, to, method, p)
	return s.finish(t)
}

// begin starts a call, to be ended by finish or cancel.
func (s *sdk) begin(t *testing.T, to endpoint, method string, p params) {
	t.Helper()
	must(t, s.orders.Encode(params{"url": to.url, "key": to.key, "method": method, "params": p}))
	s.unread = true
	t.Cleanup(func() {
		if s.unread { // or a failed test's lines would go to the next one
			s.cancel(t)
		}
	})
}

// nextEvent waits for one event of the stream that begin started.
func (s *sdk) nextEvent(t *testing.T) gjson.Result {
	t.Helper()
	line := s.read(t)
	if !s.unread {
		t.Fatalf("the call ended early: %s", line.Raw)
	}
	return line.Get("event")
}

func (s *sdk) finish(t *testing.T) reply {
	t.Helper()
	var events []gjson.Result
	line := s.read(t)
	for ; s.unread; line = s.read(t) {
		events = append(events, line.Get("event"))
	}
	header := http.Header{}
	for name, value := range line.Get("headers").Map() {
		header.Set(name, value.String())
	}
	return reply{
		status:  int(line.Get("status").Int()),
		replica: header.Get("X-Warmgate-Replica"),
		header:  header,
		body:    line.Get("body"),
		events:  events,
		err:     line.Get("error").String(),
	}
}

func (s *sdk) cancel(t *testing.T) reply {
	t.Helper()
	must(t, s.orders.Encode(params{"cancel": true}))
	return s.finish(t)
}

// awaitHead waits for the 200 of the call that begin started.
func (s *sdk) awaitHead(t *testing.T) {
	t.Helper()
	if line := s.readLine(t); !line.Get("head").Exists() {
		t.Fatalf("the call ended early: %s", line.Raw)
	}
}

// read returns the next event, or the call's outcome.
func (s *sdk) read(t *testing.T) gjson.Result {
	t.Helper()
	line := s.readLine(t)
	if line.Get("head").Exists() {
		return s.readLine(t)
	}
	return line
}

func (s *sdk) readLine(t *testing.T) gjson.Result {
	t.Helper()
	text, err := s.answers.ReadString('\n')
	line := gjson.Parse(text)
	s.unread = line.Get("event").Exists() || line.Get("head").Exists()
	if err != nil {
		t.Fatalf("the SDK driver ended: %v\n%s", err, s.logTail())
	}
	return line
}

//go:build e2e && linux

package e2e

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// trialHeader names a client's call. The router passes it on in every request that it makes for that call.
const trialHeader = "X-Trial"

// A tap stands between a router and its engines. It records the streams of each trial, and can cut the first.
type tap struct{ trials sync.Map }

// A breakPoint is a place in a stream: after so many whole events, and a share of the next one's bytes.
type breakPoint struct {
	events int
	share  float64
}

// A trial is what the engines have sent for one call.
type trial struct {
	id  string
	cut *breakPoint // nil to let every stream through

	mu      sync.Mutex
	streams [][]gjson.Result // the data of the whole events that the router was given
}

func (p *tap) newTrial(cut *breakPoint) *trial {
	tr := &trial{id: rand.Text(), cut: cut}
	p.trials.Store(tr.id, tr)
	return tr
}

// before returns the engine as a router sees it through the tap.
func (p *tap) before(t *testing.T, e *engine) *engine {
	target, err := url.Parse(e.url)
	must(t, err)
	relay := httputil.NewSingleHostReverseProxy(target)
	relay.Transport, relay.ErrorLog = httpClient.Transport, log.New(io.Discard, "", 0)
	// An engine that has gone must look gone, and not like one that answers 502.
	relay.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	relay.ModifyResponse = func(r *http.Response) error {
		tr, ok := p.trials.Load(r.Request.Header.Get(trialHeader))
		if ok && strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream") {
			r.Body = tr.(*trial).record(r.Body)
		}
		return nil
	}
	server := httptest.NewServer(relay)
	t.Cleanup(server.Close)
	tapped := *e
	tapped.url = server.URL
	return &tapped
}

func (tr *trial) record(body io.ReadCloser) io.ReadCloser {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.streams = append(tr.streams, nil)
	return &tappedStream{Closer: body, lines: bufio.NewReader(body), trial: tr, number: len(tr.streams) - 1}
}

func (tr *trial) recorded() [][]gjson.Result {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.streams)
}

type tappedStream struct {
	io.Closer
	lines  *bufio.Reader
	trial  *trial
	number int
	unread []byte
	err    error
}

func (s *tappedStream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 && s.err == nil {
		s.readEvent()
	}
	if len(s.unread) == 0 {
		return 0, s.err
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *tappedStream) readEvent() {
	var data []byte
	for s.err == nil && !bytes.HasSuffix(s.unread, []byte("\n\n")) {
		var line []byte
		line, s.err = s.lines.ReadBytes('\n')
		s.unread = append(s.unread, line...)
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = bytes.TrimSpace(value)
		}
	}
	if s.err != nil || data == nil {
		return
	}
	tr := s.trial
	tr.mu.Lock()
	defer tr.mu.Unlock()
	// An engine that has put several tokens in one event may end before the point.
	if s.number == 0 && tr.cut != nil && (len(tr.streams[0]) == tr.cut.events || isLast(data)) {
		s.unread, s.err = s.unread[:int(tr.cut.share*float64(len(s.unread)-2))], io.ErrUnexpectedEOF
		return
	}
	tr.streams[s.number] = append(tr.streams[s.number], gjson.Result{Type: gjson.JSON, Raw: string(data)})
}

func isLast(event []byte) bool {
	return string(event) == "[DONE]" || slices.Contains([]string{"message_stop", "response.completed", "response.incomplete"}, gjson.GetBytes(event, "type").Str)
}

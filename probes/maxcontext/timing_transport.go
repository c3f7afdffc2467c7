package maxcontext

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/probes/internal/client"
)

// timingTransport is a transport for one request, which records when each part of the reply arrived.
type timingTransport struct {
	transport http.RoundTripper
	began     time.Time

	io.ReadCloser
	reads []read
}

type read struct {
	size int
	at   time.Duration
}

func (s *timingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := s.transport.RoundTrip(r)
	if err == nil {
		s.ReadCloser, reply.Body = reply.Body, s
	}
	return reply, err
}

func (s *timingTransport) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	s.reads = append(s.reads, read{n, time.Since(s.began)})
	return n, err
}

// arrivals returns the time of each event that has text, in microseconds. An event with only a role does not count,
// since it is sent before any token exists.
func (s *timingTransport) arrivals(reply []byte) (times []int64) {
	reads, received, parsed := s.reads, 0, 0
	var at time.Duration
	for line := range bytes.Lines(reply) {
		for parsed += len(line); received < parsed && len(reads) > 0; reads = reads[1:] {
			received += reads[0].size
			at = reads[0].at
		}
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && hasText(client.Exchange{Status: http.StatusOK, Reply: data}.Answer()) {
			times = append(times, at.Microseconds())
		}
	}
	return times
}

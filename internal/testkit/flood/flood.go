// Package flood sends several tenants' completions to a router at once, for the benchmark and the real-engine test of fair shares.
package flood

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
)

// Shape describes requests. Lengths are in words, each of which is one token for most tokenizers.
type Shape struct {
	// Prompt is new text in each request. The answers' lengths are spread evenly over half of Output to one and a half times it.
	Prompt, Output int
	// A prompt starts with one of the tenant's Documents, each of Document words.
	Documents, Document int
	Unstreamed          bool
}

// Load is one tenant's traffic.
type Load struct {
	Key string
	Shape
	// Rate is requests a second, which arrive at random. If it is 0, Open requests are kept open.
	Rate float64
	Open int
}

// Result covers the requests that arrived, or the answers that ended, after the warm-up.
type Result struct {
	// TTFTs is sorted. A request that still had no token when the run ended counts with the time that it had waited.
	TTFTs                  []time.Duration
	Answers, Refused       int
	Prompt, Cached, Output int // tokens
	Err                    error
}

// Work is what the answers cost the engines, as the router's fair shares count it.
func (r *Result) Work() float64 { return float64(r.Prompt - r.Cached + 2*r.Output) }

// TTFT returns a percentile.
func (r *Result) TTFT(percent int) time.Duration {
	if len(r.TTFTs) == 0 {
		return 0
	}
	return r.TTFTs[(len(r.TTFTs)*percent-1)/100]
}

// Run describes where the loads go, and for how long.
type Run struct {
	URL, Model     string
	WarmUp, Length time.Duration
	Seed           uint64
}

// Send runs the loads side by side, and cuts what is open at the end.
func (run Run) Send(ctx context.Context, loads ...Load) []Result {
	ctx, cancel := context.WithTimeout(ctx, run.WarmUp+run.Length)
	defer cancel()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Second}}
	defer client.CloseIdleConnections()
	results := make([]Result, len(loads))
	var all sync.WaitGroup
	for i, load := range loads {
		s := &sender{Run: run, Load: load, client: client, from: time.Now().Add(run.WarmUp), result: &results[i], tenant: uint64(i)}
		all.Go(func() { s.send(ctx) })
	}
	all.Wait()
	return results
}

type sender struct {
	Run
	Load
	client *http.Client
	from   time.Time
	tenant uint64

	mu     sync.Mutex
	result *Result
}

func (s *sender) send(ctx context.Context) {
	var open sync.WaitGroup
	random := rand.New(rand.NewPCG(s.Seed, s.tenant))
	for range s.Open {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		open.Go(func() {
			for ctx.Err() == nil {
				s.request(ctx, s.body(own))
			}
		})
	}
	for next := time.Now(); s.Rate > 0; {
		next = next.Add(time.Duration(random.ExpFloat64() / s.Rate * float64(time.Second)))
		if !pause.For(ctx, time.Until(next)) {
			break
		}
		body := s.body(random)
		open.Go(func() { s.request(ctx, body) })
	}
	open.Wait()
	slices.Sort(s.result.TTFTs)
}

var words = strings.Fields("the and river stone light morning garden window bridge story word question answer quiet warm cold")

func appendWords(text []byte, n int, random *rand.Rand) []byte {
	for range n {
		text = append(append(text, ' '), words[random.IntN(len(words))]...)
	}
	return text
}

func (s *sender) body(random *rand.Rand) []byte {
	var prompt []byte
	if s.Documents > 0 {
		prompt = appendWords(nil, s.Document, rand.New(rand.NewPCG(s.tenant, random.Uint64N(uint64(s.Documents)))))
	}
	prompt = appendWords(prompt, s.Prompt, random)
	stream := `,"stream":true,"stream_options":{"include_usage":true}`
	if s.Unstreamed {
		stream = ""
	}
	output := (s.Output+1)/2 + random.IntN(s.Output+1)
	return fmt.Appendf(nil, `{"model":%q,"prompt":"%s","max_tokens":%d,"ignore_eos":true%s}`, s.Model, prompt, output, stream)
}

type usage struct {
	Prompt  int `json:"prompt_tokens"`
	Output  int `json:"completion_tokens"`
	Details struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func (s *sender) request(ctx context.Context, body []byte) {
	sent := time.Now()
	status, first, used, err := s.post(ctx, body)
	now := time.Now()
	if first.IsZero() {
		first = now
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.result
	refused := status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
	if sent.After(s.from) && !refused {
		r.TTFTs = append(r.TTFTs, first.Sub(sent))
	}
	switch {
	case ctx.Err() != nil || now.Before(s.from):
	case refused:
		r.Refused++
	case err != nil || used.Prompt == 0:
		r.Err = fmt.Errorf("a request got status %d and no usage: %w", status, err)
	default:
		r.Answers++
		r.Prompt += used.Prompt
		r.Cached += used.Details.Cached
		r.Output += used.Output
	}
}

func (s *sender) post(ctx context.Context, body []byte) (status int, first time.Time, used usage, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+"/v1/completions", bytes.NewReader(body))
	if err != nil {
		return 0, first, used, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+s.Key)
	reply, err := s.client.Do(request)
	if err != nil {
		return 0, first, used, err
	}
	defer reply.Body.Close()
	lines := bufio.NewScanner(reply.Body)
	for lines.Scan() {
		data := bytes.TrimPrefix(lines.Bytes(), []byte("data: "))
		if first.IsZero() && bytes.Contains(data, []byte(`"text"`)) {
			first = time.Now()
		}
		if bytes.Contains(data, []byte(`"completion_tokens"`)) {
			err = json.Unmarshal(data, &struct{ Usage *usage }{&used})
		}
	}
	return reply.StatusCode, first, used, cmp.Or(lines.Err(), err)
}

package dispatch

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

// Why a request is routed by prefix on a site that is trusted.
const (
	fallbackUnsupported = "unsupported_request"
	fallbackTokenize    = "tokenize_failed"
)

// An engine that fails to tokenize an ordinary body in time is left alone for slowRest.
const (
	ordinaryBody = 256 << 10
	slowRest     = 10 * time.Second
)

// survey is how much of one request's prompt each target holds. It is made before the
// dispatcher's lock is taken, and lasts until the request can no longer be placed.
type survey struct {
	sketch   prompt.Sketch // empty unless sketched
	sketched bool
	tokens   int // in the whole prompt: counted if possible, else estimated
	root     kvcache.Key
	adapter  string

	readings []reading
	chains   []chain
	quotes   []quote // by replica ID
	matches  []match
}

// reading is the prompt in one dialect of tokens.
type reading struct {
	dialect  string
	ids      []uint32
	count    int // len(ids), which is let go of early
	whole    bool
	fallback string // set if there are no tokens
}

// chain is a reading's keys for one block size.
type chain struct {
	reading, blockSize int
	keys               []kvcache.Key
}

// quote says where a site's matches are, one for each rank.
type quote struct {
	site  *Site
	trust *Trust
	first int
}

// match is how much of the prompt one target holds.
type match struct {
	chain    int // of an exact match, or byText
	units    int // blocks of that chain, or chunks of the sketch
	fallback string
}

const byText = -1

// maxPooledTokens keeps one huge prompt from pinning its buffers in the pools.
const maxPooledTokens = 1 << 20

var (
	surveys      = sync.Pool{New: func() any { return new(survey) }}
	tokenBuffers = sync.Pool{New: func() any { return new([]uint32) }}
)

// takeSurvey returns nil for a request that no cache can help.
func (x *Exchange) takeSurvey(pool *fleet.Pool) *survey {
	if pool == nil || len(pool.Ready) == 0 || x.Route.Uncached {
		return nil
	}
	s := surveys.Get().(*survey)
	s.adapter = pool.Model.Adapter()
	s.sketch.Chain, s.sketch.Tokens, s.sketched = s.sketch.Chain[:0], 1, false
	s.tokens, s.root = 0, kvcache.Root(s.adapter, string(x.View.Salt))
	// From a random start, so that tokenizing by an engine's route is spread over the engines.
	var slow []*Site // They come last, to share another's reading.
	for _, members := range [][]fleet.Member{pool.Prefills, pool.Ready} {
		start := rand.IntN(len(members) + 1)
		for i := range members {
			m := &members[(start+i)%len(members)]
			if m.Role == config.Decode && x.settings.LocalPrefill == 0 {
				continue
			}
			if site := x.d.siteOf(m.Replica); site.isSlow(x.Arrived) {
				slow = append(slow, site)
			} else {
				x.quote(s, site)
			}
		}
	}
	for _, site := range slow {
		x.quote(s, site)
	}
	for i := range s.readings {
		r := &s.readings[i]
		if r.whole {
			s.tokens = max(r.count, 1)
		}
		if ids := r.ids; ids != nil && cap(ids) <= maxPooledTokens {
			tokenBuffers.Put(&ids)
		}
		r.ids = nil
	}
	if s.tokens == 0 {
		s.tokens = x.sketch(s).Tokens
	}
	return s
}

// sketch reads the prompt's text, once. A pool that is all exact, with tokens made in process, never needs it.
func (x *Exchange) sketch(s *survey) *prompt.Sketch {
	if !s.sketched {
		s.sketched = true
		s.sketch.Read(x.Route.API, s.adapter, x.View.Body)
	}
	return &s.sketch
}

func (s *survey) release() {
	if s.tokens <= maxPooledTokens {
		clear(s.quotes)
		s.readings, s.chains, s.matches = s.readings[:0], s.chains[:0], s.matches[:0]
		surveys.Put(s)
	}
}

func (s *Site) isSlow(now time.Time) bool {
	until := s.slowUntil.Load()
	return until != nil && now.Before(*until)
}

func (x *Exchange) quote(s *survey, site *Site) {
	id, trust := site.replica.ID, site.trust.Load()
	if id >= len(s.quotes) {
		s.quotes = append(s.quotes, make([]quote, id+1-len(s.quotes))...)
	}
	s.quotes[id] = quote{site, trust, len(s.matches)}

	read, fallback := -1, ""
	switch {
	case x.settings.Routing != policyExact:
	case trust.Encoder == nil:
		fallback = trust.Fallback
	case !site.kind.EventsNameSalts() && (s.adapter != "" || len(x.View.Salt) > 0):
		fallback = fallbackUnsupported
	default:
		read = x.read(s, site, trust)
		fallback = s.readings[read].fallback
	}
	for _, t := range site.targets {
		m, blockSize := match{chain: byText, fallback: fallback}, t.index.BlockSize()
		exact := read >= 0 && fallback == "" && blockSize > 0
		if !exact || !s.readings[read].whole {
			m.units = t.placements.Load().Match(x.sketch(s).Chain)
			// Events cannot tell one image from another. Where the text shows that this very one was sent, it knows more.
			if exact && m.units > s.sketch.Plain {
				exact, m.fallback = false, fallbackUnsupported
			}
		}
		if exact {
			m.chain = s.chainFor(read, blockSize)
			m.units = t.index.Match(s.chains[m.chain].keys)
		}
		s.matches = append(s.matches, m)
	}
}

// read tokenizes the request in a site's dialect, once, and returns the reading's index.
func (x *Exchange) read(s *survey, site *Site, trust *Trust) int {
	for i := range s.readings {
		if s.readings[i].dialect == trust.Dialect {
			return i
		}
	}
	if site.isSlow(x.Arrived) {
		s.readings = append(s.readings, reading{dialect: trust.Dialect, fallback: fallbackTokenize})
		return len(s.readings) - 1
	}
	remote := trust.Encoder.String() != "local"
	if remote {
		x.sketch(s) // The next turn may find the route slow, and must then know where this one went.
	}
	ctx, done := x.waits.context(x.settings.TokenizeTimeout)
	defer done()
	if remote {
		ctx = inference.WithTrace(ctx, x.Header)
	}
	buffer := *tokenBuffers.Get().(*[]uint32)
	tokens, err := trust.Encoder.Encode(ctx, x.Route.API, x.wholeBody(), buffer)
	r := reading{dialect: trust.Dialect, ids: buffer, fallback: fallbackUnsupported}
	switch {
	case err == nil:
		r = reading{dialect: trust.Dialect, ids: tokens.IDs, count: len(tokens.IDs), whole: tokens.Whole}
	case !errors.Is(err, prompt.ErrUnsupported) && !x.isAborted():
		r.fallback = fallbackTokenize
		trust.Witness.EncodeFailed(err)
		if remote && len(x.View.Body) < ordinaryBody && !errors.Is(err, prompt.ErrBusy) {
			site.slowUntil.Store(new(time.Now().Add(slowRest)))
		}
	}
	s.readings = append(s.readings, r)
	return len(s.readings) - 1
}

func (s *survey) chainFor(read, blockSize int) int {
	for i := range s.chains {
		if c := &s.chains[i]; c.reading == read && c.blockSize == blockSize {
			return i
		}
	}
	i := len(s.chains)
	s.chains = slices.Grow(s.chains, 1)[:i+1] // Keeps the buffer of an earlier request's chain.
	s.chains[i] = chain{read, blockSize, kvcache.Keys(s.chains[i].keys[:0], s.root, s.readings[read].ids, blockSize)}
	return i
}

// matchOn returns t's match, raised by the requests that it is starting on. The caller holds Dispatcher.mu.
func (s *survey) matchOn(t *target) match {
	m := match{chain: byText, fallback: "attesting"} // A site that appeared since the survey.
	if id := t.site.replica.ID; id < len(s.quotes) && s.quotes[id].site == t.site {
		m = s.matches[s.quotes[id].first+t.rank]
	}
	for _, other := range t.starting {
		if m.chain == byText {
			m.units = kvcache.SharedPrefix(s.sketch.Chain, other.sketch.Chain, m.units)
			continue
		}
		for i := range other.chains {
			m.units = kvcache.SharedPrefix(s.chains[m.chain].keys, other.chains[i].keys, m.units)
		}
	}
	return m
}

// cachedTokens turns a match into the prompt's tokens.
func (s *survey) cachedTokens(m match) int {
	if m.chain == byText {
		return min(int(int64(m.units)*prompt.ChunkTokens*int64(s.tokens)/int64(s.sketch.Tokens)), s.tokens-1)
	}
	c := &s.chains[m.chain]
	r := &s.readings[c.reading]
	if r.whole {
		return kvcache.CachedTokens(m.units, c.blockSize, r.count)
	}
	return m.units * c.blockSize
}

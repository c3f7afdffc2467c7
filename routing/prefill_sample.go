package routing

import "time"

const (
	// A prompt of attentionTokens costs twice as much for each token as a short one.
	attentionTokens = 1 << 16
	// maxUnconfirmed bounds the tokens that a prompt is believed to have needed, unless the engine has said what it had cached.
	maxUnconfirmed = 8192
	// unconfirmedPrefill is the least time for each token that such a prompt is believed to have taken, since it may have been a hit.
	unconfirmedPrefill = 100 * time.Microsecond
	// prefillSampleLife is how long the longest prompt stands for a replica's prefills.
	prefillSampleLife = 10 * time.Minute
)

// prefillSample is how a replica served the longest prompt that it has lately had.
type prefillSample struct {
	tokens int
	// took is the time to the answer's start, and silence the longest part of that in which the replica was silent.
	took, silence time.Duration
	at            int64
}

func prefillWork(tokens int) float64 { return float64(tokens) * (1 + float64(tokens)/attentionTokens) }

// add keeps the sample of the longest prompt. Among prompts of about that length it follows the worst, and forgets it slowly.
func (s *prefillSample) add(next prefillSample) {
	switch {
	case next.tokens > s.tokens+s.tokens/4 || next.at-s.at > int64(prefillSampleLife):
		*s = next
	case next.tokens >= s.tokens-s.tokens/4:
		s.took = max(next.took, s.took-s.took/16)
		s.silence = max(next.silence, s.silence-s.silence/16)
		s.at = next.at
	}
}

// silenceFor returns the seconds for which the prefill of that many tokens may keep the replica silent.
// An engine that prefills in chunks is never silent for long, and its sample says so.
func (s prefillSample) silenceFor(tokens int) float64 {
	if s.tokens == 0 {
		return prefillWork(tokens) * unmeasuredPrefill.Seconds()
	}
	ratio := prefillWork(tokens) / prefillWork(s.tokens)
	if ratio >= 1 {
		return s.silence.Seconds() * ratio
	}
	return min(s.silence.Seconds(), s.took.Seconds()*float64(tokens)/float64(s.tokens))
}

package tokenizer

// The split patterns of the common model families. Each has a hand-written scanner that matches as it
// does, many times faster than a regular expression engine and in linear time.
const (
	contractions = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	spaces       = `|\s*[\r\n]+|\s+(?!\S)|\s+`
	lowerWord    = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+`
	upperWord    = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*`

	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Pattern = contractions + `|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces
	qwenPattern   = contractions + `|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces
	qwen35Pattern = contractions + `|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*` + spaces
	gptOSSPattern = lowerWord + contractions + `?|` + upperWord + contractions + `?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaces
	tekkenPattern = lowerWord + `|` + upperWord + `|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaces

	// DeepSeek applies these three in turn.
	deepSeekDigits = `\p{N}{1,3}`
	deepSeekCJK    = "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
	deepSeekWords  = `[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_` + "`" + `{|}~][A-Za-z]+` +
		`|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*` + spaces
)

var scanners = map[string]scanner{
	gpt2Pattern:    {match: matchGPT2, words: true, gapless: true},
	llama3Pattern:  {match: plainWords{letters: letter, digits: 3}.match, words: true, gapless: true},
	qwenPattern:    {match: plainWords{letters: letter, digits: 1}.match, words: true, gapless: true},
	qwen35Pattern:  {match: plainWords{letters: letter | mark, digits: 1}.match, words: true, gapless: true},
	gptOSSPattern:  {match: casedWords{contractions: true, digits: 3}.match, words: true, gapless: true},
	tekkenPattern:  {match: casedWords{digits: 1}.match, words: true, gapless: true},
	deepSeekDigits: digitScanner(3),
	deepSeekCJK:    {match: matchCJK},
	deepSeekWords:  {match: matchDeepSeek, words: true},
}

// A scanner is a stage that makes a piece of each match of a pattern, and of each gap between matches.
type scanner struct {
	match   func(text string) int // the length of the match at the start of text, or 0
	words   bool                  // a piece ends wherever a word does
	gapless bool                  // every character is in some match, so there are no gaps
}

func digitScanner(limit int) scanner {
	return scanner{match: func(text string) int { return matchDigits(text, limit) }}
}

func (s scanner) chain(_ *encoder, next sink) sink {
	return func(text string, at position) {
		gap := 0
		for gap < len(text) {
			n := s.match(text[gap:])
			if n == 0 {
				gap += runeSize(text[gap:])
				continue
			}
			if gap > 0 {
				next(text[:gap], at)
				at = inside
			}
			next(text[gap:gap+n], at)
			text = text[gap+n:]
			gap = 0
			at = inside
		}
		if gap > 0 {
			next(text, at)
		}
	}
}

func (s scanner) atBoundary(at boundary) (boundary, cutEffect) {
	switch {
	case !at.endsWord():
		return at, cutUnsafe
	case s.words:
		return at, cutByStage
	default:
		return at, cutNeutral
	}
}

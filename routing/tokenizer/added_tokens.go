package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxAddedToken bounds the work that one byte of text can cause.
const maxAddedToken = 256

// An addedToken is matched in the text before the model sees it.
type addedToken struct {
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"` // not next to a word character
	LeftStrip  bool   `json:"lstrip"`      // takes the white space before it
	RightStrip bool   `json:"rstrip"`      // takes the white space after it
	Normalized bool   `json:"normalized"`  // matched after normalizing
	id         uint32
}

// addTokens numbers the tokens as the reference does, which disregards the ids that the file gives them.
func (t *Tokenizer) addTokens(tokens []addedToken, vocab vocabulary) error {
	next := uint32(len(vocab))
	added := make(map[string]*addedToken, len(tokens))
	for i := range tokens {
		token := &tokens[i]
		switch earlier := added[token.Content]; {
		case token.Content == "":
			continue
		case len(token.Content) > maxAddedToken:
			return unsupported("a token of more than %d bytes", maxAddedToken)
		case earlier != nil:
			token.id = earlier.id
		default:
			if token.id = vocab.id(token.Content); token.id == noID {
				token.id = next
				next++
			}
		}
		added[token.Content] = token
	}
	for i := range tokens {
		switch token := &tokens[i]; {
		case added[token.Content] != token: // empty, or replaced by a later one
		case token.Normalized:
			t.normalizedTokens.add(t.normalizers.apply(token.Content, textStart), token)
		default:
			t.rawTokens.add(token.Content, token)
		}
	}
	return nil
}

// addedTokens finds tokens in text: the leftmost first, and of those the longest.
type addedTokens struct {
	roots  [256]*trieNode
	starts []byte // the bytes that have a root

	// These fields tell where cutting a text could change which tokens match.
	ends       [256]bool
	inner      map[[2]byte]bool // neighbouring bytes within a token
	lookAround bool             // some token depends on the text next to it
}

type trieNode struct {
	labels   []byte
	children []*trieNode
	token    *addedToken
}

func (n *trieNode) child(label byte) *trieNode {
	for i, l := range n.labels {
		if l == label {
			return n.children[i]
		}
	}
	return nil
}

func (a *addedTokens) add(text string, token *addedToken) {
	if text == "" {
		return
	}
	if a.inner == nil {
		a.inner = make(map[[2]byte]bool)
	}
	if a.roots[text[0]] == nil {
		a.roots[text[0]] = new(trieNode)
		a.starts = append(a.starts, text[0])
	}
	node := a.roots[text[0]]
	for i := 1; i < len(text); i++ {
		a.inner[[2]byte{text[i-1], text[i]}] = true
		child := node.child(text[i])
		if child == nil {
			child = new(trieNode)
			node.labels = append(node.labels, text[i])
			node.children = append(node.children, child)
		}
		node = child
	}
	if node.token == nil {
		node.token = token
	}
	a.ends[text[len(text)-1]] = true
	a.lookAround = a.lookAround || token.SingleWord || token.LeftStrip || token.RightStrip
}

// match returns the longest token that text starts with, or nil.
func (a *addedTokens) match(text string) (token *addedToken, size int) {
	for node, n := a.roots[text[0]], 1; node != nil; node, n = node.child(text[n]), n+1 {
		if node.token != nil {
			token, size = node.token, n
		}
		if n == len(text) {
			break
		}
	}
	return token, size
}

// find returns the first token in text[from:], or nil.
func (a *addedTokens) find(text string, from int) (token *addedToken, start, end int) {
	for i := from; i < len(text) && len(a.starts) > 0; i++ {
		if len(a.starts) == 1 { // as for most models, whose tokens all start with '<'
			skip := strings.IndexByte(text[i:], a.starts[0])
			if skip < 0 {
				break
			}
			i += skip
		} else if a.roots[text[i]] == nil {
			continue
		}
		if token, size := a.match(text[i:]); token != nil {
			return token, i, i + size
		}
	}
	return nil, 0, 0
}

// split appends the ids of the added tokens in text to ids, and passes the text between them to plain, all in
// order.
func (a *addedTokens) split(text string, at position, ids *[]uint32, plain sink) {
	done, stripped := 0, 0
	for token, start, end := a.find(text, 0); token != nil; token, start, end = a.find(text, end) {
		if token.SingleWord && touchesWord(text[:start], text[end:]) {
			continue
		}
		before := text[done:max(done, start)]
		if token.LeftStrip {
			before = strings.TrimRightFunc(before, unicode.IsSpace)
		}
		if before != "" {
			plain(before, at)
		}
		*ids = append(*ids, token.id)
		at = afterToken
		// As in the reference, the search goes on from end: tokens are still found in stripped space.
		done = end
		if token.RightStrip {
			stripped = len(text) - len(strings.TrimLeftFunc(text[max(stripped, end):], unicode.IsSpace))
			done = stripped
		}
	}
	if done < len(text) {
		plain(text[done:], at)
	}
}

func touchesWord(before, after string) bool {
	a, _ := utf8.DecodeLastRuneInString(before)
	b, _ := utf8.DecodeRuneInString(after)
	return isWord(a) || isWord(b)
}

// isWord is \w as Unicode defines it.
func isWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}

package setting

import (
	"slices"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// pieceTokens is the size of the pieces that a long file is parsed in.
const pieceTokens = 1000

// cutLongValues cuts a file of over maxTokens between the entries of its top-level lists and maps, so that the time
// to parse it grows only with its length. Each piece after the first repeats the key whose value it continues.
func cutLongValues(tokens token.Tokens) (pieces []token.Tokens) {
	if len(tokens) <= maxTokens {
		return []token.Tokens{tokens}
	}
	tokens = slices.DeleteFunc(slices.Clone(tokens), func(t *token.Token) bool { return t.Type == token.CommentType })
	var piece token.Tokens
	key, flowDepth := -1, 0 // key is the index of the last top-level key
	for i, t := range tokens {
		isKey := i+1 < len(tokens) && tokens[i+1].Type == token.MappingValueType
		startsLine := i == 0 || tokens[i-1].Position.Line < t.Position.Line
		switch {
		case t.Type == token.SequenceStartType, t.Type == token.MappingStartType:
			flowDepth++
		case t.Type == token.SequenceEndType, t.Type == token.MappingEndType:
			flowDepth--
		case flowDepth != 0, !startsLine, !isKey && t.Type != token.SequenceEntryType:
		case isKey && t.Position.Column == 1:
			key = i
		case key >= 0 && i > key+2 && len(piece) >= pieceTokens && isSibling(tokens[key+2], t):
			pieces = append(pieces, piece)
			piece = token.Tokens{tokens[key], tokens[key+1]}
		}
		piece = append(piece, t)
	}
	return append(pieces, piece)
}

// isSibling reports whether an entry belongs to the list or map that begins with first.
func isSibling(first, entry *token.Token) bool {
	sameKind := (first.Type == token.SequenceEntryType) == (entry.Type == token.SequenceEntryType)
	return sameKind && first.Position.Column == entry.Position.Column && first.Type != token.AnchorType
}

// joinPiece adds the syntax of a piece to that of those before it, and reports whether the two fit together.
func joinPiece(body, piece ast.Node) bool {
	whole, _ := body.(*ast.MappingNode)
	more, _ := piece.(*ast.MappingNode)
	if whole == nil || more == nil || len(whole.Values) == 0 || len(more.Values) == 0 {
		return false
	}
	start, rest := whole.Values[len(whole.Values)-1].Value, more.Values[0].Value
	whole.Values = append(whole.Values, more.Values[1:]...)
	switch start := start.(type) {
	case *ast.SequenceNode:
		if rest, ok := rest.(*ast.SequenceNode); ok {
			start.Values = append(start.Values, rest.Values...)
			return true
		}
	case *ast.MappingNode:
		if rest, ok := rest.(*ast.MappingNode); ok {
			start.Values = append(start.Values, rest.Values...)
			return true
		}
	}
	return false
}

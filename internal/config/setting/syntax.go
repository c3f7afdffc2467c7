package setting

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/warmgate/warmgate/internal/human"
)

// These limits are checked before parsing, because the parser's time grows with the square of a
// map's keys, and it stores in every node the path of keys that leads to it.
const (
	maxTokens       = 20_000
	maxKeyLength    = 256
	maxDepth        = 24 // of brackets; room for a JSON schema in a plan's extra-body
	columnsPerLevel = 4
)

// parse returns the syntax tree of the one document in text, or nil if there are only comments.
func (r reader) parse(text string) (ast.Node, error) {
	var body ast.Node
	for i, piece := range cutLongValues(lexer.Tokenize(text)) {
		syntax, err := r.parsePiece(text, piece)
		switch {
		case err != nil:
			return nil, err
		case i == 0:
			body = syntax
		case !joinPiece(body, syntax):
			return nil, r.at(piece[2]).Errorf("invalid YAML: this entry does not continue the list or map above it")
		}
	}
	return body, nil
}

func (r reader) parsePiece(text string, tokens token.Tokens) (ast.Node, error) {
	if err := r.checkBounds(tokens); err != nil {
		return nil, err
	}
	tree, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		// The library's own text quotes nearby lines, which may hold a password.
		return nil, r.at(syntax.GetToken()).Errorf("invalid YAML: %s%s", human.Printable(syntax.GetMessage()), hint(text, syntax.GetToken()))
	}
	if err != nil {
		return nil, r.at(nil).Errorf("invalid YAML: %w", err)
	}
	var body ast.Node
	for _, doc := range tree.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, r.at(doc.Body.GetToken()).Errorf("a second YAML document starts here; remove the --- above it")
		}
		body = doc.Body
	}
	return body, nil
}

func (r reader) checkBounds(tokens token.Tokens) error {
	if len(tokens) > maxTokens {
		return r.at(tokens[maxTokens]).Errorf("too long: more than %d YAML tokens; only a top-level list or map with an entry on each line may have more", maxTokens)
	}
	flowDepth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flowDepth++
		case token.SequenceEndType, token.MappingEndType:
			flowDepth = max(flowDepth-1, 0)
		case token.TagType, token.MappingKeyType:
			return r.at(t).Errorf("YAML's !tags and ? keys are not supported; write the value out, or put it in quotes")
		}
		isKey := t.NextType() == token.MappingValueType
		opensBlock := flowDepth == 0 && isKey || t.Type == token.SequenceEntryType
		switch {
		case flowDepth > maxDepth, opensBlock && t.Position.Column > maxDepth*columnsPerLevel:
			return r.at(t).Errorf("nested too deeply")
		case isKey && len(t.Value) > maxKeyLength:
			return r.at(t).Errorf("a key is longer than %d bytes", maxKeyLength)
		}
	}
	return nil
}

var (
	bracedWord = regexp.MustCompile(`\{[\w-]+\}`)
	bareStar   = regexp.MustCompile(`(?m)(^[ -]*|: )\*([:,]|$)`)
)

// hint gives the fix for the usual mistakes on the line of t.
func hint(text string, t *token.Token) string {
	lines := strings.Split(text, "\n")
	if t == nil || t.Position.Line < 1 || t.Position.Line > len(lines) {
		return ""
	}
	switch line := lines[t.Position.Line-1]; {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "; indent with spaces, not tabs"
	case bareStar.MatchString(text):
		return `; put text that starts with * in quotes: "*"`
	case strings.Contains(line, "]:"):
		return `; put an IPv6 address in quotes: "[::1]:8080"`
	case strings.HasSuffix(line, ": -"):
		return `; put the dash in quotes: "-"`
	case bracedWord.MatchString(line):
		return `; put a value that holds braces in quotes: "{host}:{port}"`
	}
	return ""
}

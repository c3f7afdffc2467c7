package human

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The parser's time grows with the square of a map's keys, and it stores in every node the path of keys to it.
const (
	maxTokens       = 20_000
	maxKeyLength    = 256
	columnsPerLevel = 4
)

// YAML says what one file may hold.
type YAML struct {
	File     string // for errors
	MaxDepth int    // of brackets; indentation may go four columns for each
	Anchors  bool   // the caller resolves them, and must bound what they expand to
}

// Place is FILE:LINE.
func Place(file string, t *token.Token) string {
	if t == nil {
		return file + ":1"
	}
	return fmt.Sprintf("%s:%d", file, t.Position.Line)
}

func (y YAML) errorf(t *token.Token, format string, args ...any) error {
	return fmt.Errorf("%s: %w", Place(y.File, t), fmt.Errorf(format, args...))
}

// Parse returns the one document in text, or nil if there are only comments. The caller finds duplicate keys.
func (y YAML) Parse(text string) (ast.Node, error) {
	tokens := lexer.Tokenize(text)
	if err := y.checkBounds(tokens); err != nil {
		return nil, err
	}
	tree, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		// The library's own text quotes nearby lines, which may hold a password.
		return nil, y.errorf(syntax.GetToken(), "invalid YAML: %s%s", printable(syntax.GetMessage()), hint(text, syntax.GetToken()))
	}
	if err != nil {
		return nil, y.errorf(nil, "invalid YAML: %w", err)
	}
	var body ast.Node
	for _, doc := range tree.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, y.errorf(doc.Body.GetToken(), "a second YAML document starts here; remove the --- above it")
		}
		body = doc.Body
	}
	return body, nil
}

func (y YAML) checkBounds(tokens token.Tokens) error {
	if len(tokens) > maxTokens {
		return y.errorf(tokens[maxTokens], "too long: more than %d YAML tokens", maxTokens)
	}
	flowDepth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flowDepth++
		case token.SequenceEndType, token.MappingEndType:
			flowDepth = max(flowDepth-1, 0)
		case token.AnchorType, token.AliasType:
			if !y.Anchors {
				return y.errorf(t, "YAML's &anchors, *aliases and merges are not supported; write the value out, or put it in quotes")
			}
		case token.TagType, token.MappingKeyType:
			return y.errorf(t, "YAML's !tags and ? keys are not supported; write the value out, or put it in quotes")
		}
		isKey := t.NextType() == token.MappingValueType
		opensBlock := flowDepth == 0 && isKey || t.Type == token.SequenceEntryType
		switch {
		case flowDepth > y.MaxDepth, opensBlock && t.Position.Column > y.MaxDepth*columnsPerLevel:
			return y.errorf(t, "nested too deeply")
		case isKey && len(t.Value) > maxKeyLength:
			return y.errorf(t, "a key is longer than %d bytes", maxKeyLength)
		}
	}
	return nil
}

// printable escapes the characters of the file that the parser's message repeats.
func printable(message string) string {
	quoted := strconv.Quote(message)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

var bracedWord = regexp.MustCompile(`\{[\w-]+\}`)

// hint gives the fix for the usual slips on the line of t.
func hint(text string, t *token.Token) string {
	lines := strings.Split(text, "\n")
	if t == nil || t.Position.Line < 1 || t.Position.Line > len(lines) {
		return ""
	}
	switch line := lines[t.Position.Line-1]; {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "; indent with spaces, not tabs"
	case strings.Contains(line, "]:"):
		return `; put an IPv6 address in quotes: "[::1]:8080"`
	case strings.HasSuffix(line, ": -"):
		return `; put the dash in quotes: "-"`
	case bracedWord.MatchString(line):
		return `; put a value that holds braces in quotes: "{host}:{port}"`
	}
	return ""
}

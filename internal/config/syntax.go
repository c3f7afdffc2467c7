package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The parser's time grows with the square of a map's keys, and it stores in every node the path of keys to it.
const (
	maxTokens    = 20_000
	maxFlowDepth = 8
	maxIndent    = 32
	maxKeyLength = 256
)

// yamlFile is the path of the file being read.
type yamlFile string

func (f yamlFile) at(t *token.Token) origin {
	if t == nil {
		return origin(f)
	}
	return origin(fmt.Sprintf("%s:%d", f, t.Position.Line))
}

// parse returns the one document in text, or nil if there are only comments.
func (f yamlFile) parse(text string) (ast.Node, error) {
	tokens := lexer.Tokenize(text)
	if err := f.checkBounds(tokens); err != nil {
		return nil, err
	}
	// Duplicates are found later, when max_body and max-body are known to be one key.
	tree, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		// The library's own text quotes nearby lines, which may hold a password.
		return nil, f.at(syntax.GetToken()).blame(fmt.Errorf("invalid YAML: %s%s", syntax.GetMessage(), hint(text, syntax.GetToken())))
	}
	if err != nil {
		return nil, origin(f).blame(err)
	}
	var body ast.Node
	for _, doc := range tree.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, f.at(doc.Body.GetToken()).blame(errors.New("a second YAML document starts here; remove the --- above it"))
		}
		body = doc.Body
	}
	return body, nil
}

func (f yamlFile) checkBounds(tokens token.Tokens) error {
	if len(tokens) > maxTokens {
		return origin(f).blame(fmt.Errorf("too long: more than %d YAML tokens", maxTokens))
	}
	flowDepth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flowDepth++
		case token.SequenceEndType, token.MappingEndType:
			flowDepth = max(flowDepth-1, 0)
		case token.AnchorType, token.AliasType, token.TagType, token.MappingKeyType:
			return f.at(t).blame(errors.New("YAML's &anchors, *aliases, !tags and ? keys are not supported; write the value out, or put it in quotes"))
		}
		isKey := t.NextType() == token.MappingValueType
		opensBlock := flowDepth == 0 && isKey || t.Type == token.SequenceEntryType
		switch {
		case flowDepth > maxFlowDepth, opensBlock && t.Position.Column > maxIndent:
			return f.at(t).blame(errors.New("nested too deeply"))
		case isKey && len(t.Value) > maxKeyLength:
			return f.at(t).blame(fmt.Errorf("a key is longer than %d bytes", maxKeyLength))
		}
	}
	return nil
}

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
	}
	return ""
}

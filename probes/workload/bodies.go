package workload

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/internal/openai"
)

// maxBodyLine is the router's own default limit on a body.
const maxBodyLine = 64 << 20

// Body is a request as its user wrote it.
type Body struct {
	JSON []byte
	Chat bool // or else a completion
}

// ReadBodies yields chat and completion requests, one a line, bare or as in an OpenAI batch file.
// An error names its line and ends the sequence.
func ReadBodies(r io.Reader) iter.Seq2[Body, error] { return readLines(r, maxBodyLine, parseBody) }

func parseBody(line []byte) (Body, error) {
	if err := checkObject(line); err != nil {
		return Body{}, err
	}
	if inner := openai.Member(line, "body"); inner != nil {
		if url, given := openai.Text(openai.Member(line, "url")); given && !strings.HasSuffix(string(url), "/completions") {
			return Body{}, fmt.Errorf("url: %s cannot be measured: want /v1/chat/completions or /v1/completions", human.Quote(string(url)))
		}
		if line = inner; line[0] != '{' {
			return Body{}, errors.New("body: want an object")
		}
	}
	messages, prompt := openai.Member(line, "messages"), openai.Member(line, "prompt")
	switch {
	case messages == nil && prompt == nil && openai.Member(line, "hash_ids") != nil:
		return Body{}, errors.New("this is a trace, not a request: give the file as a trace")
	case (messages == nil) == (prompt == nil):
		return Body{}, errors.New(`want either "messages" or "prompt"`)
	case messages != nil && !startsWithObject(messages):
		return Body{}, errors.New(`messages: want a list such as [{"role":"user","content":"Hello"}]`)
	case prompt != nil && prompt[0] != '"' && prompt[0] != '[':
		return Body{}, errors.New("prompt: want a string or a list")
	}
	return Body{JSON: bytes.Clone(line), Chat: messages != nil}, nil
}

func checkObject(line []byte) error {
	switch {
	case !utf8.Valid(line):
		return errors.New("not UTF-8 text: save the file as UTF-8")
	case line[0] != '{':
		return errors.New("want one JSON object a line")
	}
	// Half a surrogate pair is common in logged text, and engines take it.
	if err := json.Unmarshal(line, &struct{}{}, jsontext.AllowInvalidUTF8(true)); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = fmt.Errorf("%w at byte %d", syntax.Err, syntax.ByteOffset+1)
		}
		return fmt.Errorf("want one JSON object a line: %w", err)
	}
	return nil
}

func startsWithObject(list []byte) bool {
	for first := range openai.Elements(list) {
		return first[0] == '{'
	}
	return false
}

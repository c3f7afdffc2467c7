package prompt

import (
	"errors"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

// A request that is read here may be sent to an engine to tokenize, which would run the template.
func TestRequestWithItsOwnTemplateIsNotTokenized(t *testing.T) {
	for _, member := range []string{`"chat_template":"{{1}}"`, `"chat_template_kwargs":{"chat_templ\u0061te":"{{1}}"}`} {
		_, err := readRequest(inference.Chat, []byte(`{"messages":[{"role":"user","content":"Hi"}],`+member+`}`))
		if !errors.Is(err, ErrUnsupported) {
			t.Errorf("%s: got %v", member, err)
		}
	}
}

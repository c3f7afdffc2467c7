package tokenizer

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// file holds the parts of a tokenizer.json that decide the ids. Truncation and padding are left out, because
// engines turn both off.
type file struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *component   `json:"normalizer"`
	PreTokenizer  *component   `json:"pre_tokenizer"`
	Model         *modelSpec   `json:"model"`
	PostProcessor *component   `json:"post_processor"`
}

// A component is a normalizer, pre-tokenizer or post-processor. Its Type says which fields apply.
type component struct {
	Type string `json:"type"`

	Normalizers   []*component `json:"normalizers"`
	PreTokenizers []*component `json:"pretokenizers"`
	Processors    []*component `json:"processors"`

	Pattern struct {
		Literal string `json:"String"`
		Regex   string `json:"Regex"`
	} `json:"pattern"`
	Content          string   `json:"content"`
	Prepend          string   `json:"prepend"`
	Behavior         behavior `json:"behavior"`
	Invert           bool     `json:"invert"`
	IndividualDigits bool     `json:"individual_digits"`
	AddPrefixSpace   *bool    `json:"add_prefix_space"`
	UseRegex         *bool    `json:"use_regex"`
	Replacement      string   `json:"replacement"`
	PrependScheme    string   `json:"prepend_scheme"`
	Split            *bool    `json:"split"`

	Single        []map[string]templatePiece `json:"single"`
	SpecialTokens map[string]templateToken   `json:"special_tokens"`
}

// flatten lists the components in c, with every Sequence replaced by its members.
func (c *component) flatten() []*component {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []*component{c}
	}
	var all []*component
	for _, member := range slices.Concat(c.Normalizers, c.PreTokenizers, c.Processors) {
		all = append(all, member.flatten()...)
	}
	return all
}

// maxComponents bounds the passes over a text that one list of components can ask for.
const maxComponents = 16

// trueIfUnset reads a setting that is true when left out.
func trueIfUnset(setting *bool) bool { return setting == nil || *setting }

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), errors.ErrUnsupported)
}

type modelSpec struct {
	Type         string      `json:"type"`
	Vocab        vocabulary  `json:"vocab"`
	Merges       []mergeSpec `json:"merges"`
	Unknown      *string     `json:"unk_token"`
	FuseUnknown  bool        `json:"fuse_unk"`
	ByteFallback bool        `json:"byte_fallback"`
	IgnoreMerges bool        `json:"ignore_merges"`
	Dropout      float64     `json:"dropout"`
	Prefix       string      `json:"continuing_subword_prefix"`
	Suffix       string      `json:"end_of_word_suffix"`
}

type vocabulary map[string]uint32

// UnmarshalJSONFrom skips the list that a Unigram model has here, so that it is refused by its name.
func (v *vocabulary) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() == '[' {
		return d.SkipValue()
	}
	return json.UnmarshalDecode(d, (*map[string]uint32)(v))
}

type mergeSpec [2]string

// UnmarshalJSONFrom reads a pair, or the older form: one string with a space in it.
func (m *mergeSpec) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '"' {
		return json.UnmarshalDecode(d, (*[2]string)(m))
	}
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	left, right, ok := strings.Cut(token.String(), " ")
	if !ok || strings.Contains(right, " ") {
		return errors.New("a merge must have two parts")
	}
	*m = mergeSpec{left, right}
	return nil
}

package tokenizer

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

// fileWith returns a tiny tokenizer.json with more members at its top, and in its model.
func fileWith(top, model string) []byte {
	members := func(s string) string { return strings.TrimSuffix(s, ",") }
	return []byte(`{` + members(`"model":{`+members(`"vocab":{"a":0,"b":1,"ab":2},"merges":["a b"],`+model)+`},`+top) + `}`)
}

func splitBy(pattern string) string {
	return `"pre_tokenizer":{"type":"Split","behavior":"Isolated","pattern":{"Regex":"` + pattern + `"}}`
}

var refusals = []struct {
	file        []byte
	want        string
	unsupported bool
}{
	{[]byte(`{"model":`), "not a tokenizer file", false},
	{[]byte(`null`), "no model", false},
	{[]byte(`{"model":{"type":"Unigram","vocab":[["a",0.5]]}}`), `model: type "Unigram"`, true},
	{[]byte(`{"model":{"vocab":{"a":0}}}`), "no vocab and merges", false},
	{fileWith(``, `"type":"WordPiece"`), `model: type "WordPiece"`, true},
	{fileWith(``, `"dropout":0.1`), "dropout", true},
	{fileWith(``, `"end_of_word_suffix":"</w>"`), "end_of_word_suffix", true},
	{fileWith(``, `"continuing_subword_prefix":"##"`), "continuing_subword_prefix", true},
	{fileWith(``, `"unk_token":"?"`), `unk_token "?"`, false},
	{fileWith(``, `"merges":["b a"]`), "merge 0", false},
	{fileWith(``, `"merges":["ab"]`), "two parts", false},
	{fileWith(``, `"vocab":{"c":4000000000}`), "ids above", true},
	{fileWith(``, `"vocab":{"c":1}`), "two tokens have id 1", false},
	{fileWith(`"normalizer":{"type":"Sequence","normalizers":[{"type":"Precompiled"}]}`, ``), `normalizer: type "Precompiled"`, true},
	{fileWith(`"normalizer":{"type":"Replace","pattern":{"Regex":"a"}}`, ``), "Replace", true},
	{fileWith(`"normalizer":{"type":"Replace","pattern":{"String":"a"},"content":"`+strings.Repeat("a", 65)+`"}`, ``), "times longer", true},
	{fileWith(`"pre_tokenizer":{"type":"Whitespace"}`, ``), `pre_tokenizer: type "Whitespace"`, true},
	{fileWith(`"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"ByteLevel"},{"type":"Digits"}]}`, ``), "after ByteLevel", true},
	{fileWith(`"pre_tokenizer":{"type":"Metaspace"}`, ``), "not one character", false},
	{fileWith(`"pre_tokenizer":{"type":"Split","behavior":"Twice"}`, ``), `behavior "Twice"`, true},
	{fileWith(splitBy(`(`), ``), "pattern of a Split", false},
	{fileWith(`"post_processor":{"type":"BertProcessing"}`, ``), `post_processor: type "BertProcessing"`, true},
	{fileWith(`"post_processor":{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"x"}}]}`, ``), `"x" is not defined`, false},
	{fileWith(`"post_processor":{"type":"TemplateProcessing"}`, ``), "the text once", false},
	{fileWith(`"added_tokens":[{"content":"`+strings.Repeat("x", 257)+`"}]`, ``), "added_tokens", true},
}

func TestParseRefusesByName(t *testing.T) {
	for _, c := range refusals {
		_, err := Parse(c.file)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, errors.ErrUnsupported) != c.unsupported {
			t.Errorf("%s\ngives %v, want %q", c.file, err, c.want)
		}
	}
}

func TestRunawayPatternFailsWithoutQuotingTheText(t *testing.T) {
	tok, err := Parse(fileWith(splitBy(`b|(a|aa)+(?=c)`), ``))
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range []appender{tok, tok.NewCache(1 << 20)} {
		ids, err := a.Append([]uint32{7}, "b"+strings.Repeat("a", 2000))
		if !errors.Is(err, errRegexTimeout) || strings.Contains(err.Error(), "aaa") || !slices.Equal(ids, []uint32{7}) {
			t.Errorf("got %v, %v", ids, err)
		}
		if got := encode(t, a, "bb"); !slices.Equal(got, []uint32{1, 1}) {
			t.Errorf("the next text gives %v", got)
		}
	}
}

func FuzzParse(f *testing.F) {
	const text = "ab a<s> b1  ab'b\n▁e\u0301a.b"
	for _, c := range refusals {
		f.Add(c.file, text)
	}
	for _, top := range []string{
		splitBy(`a*`),
		`"added_tokens":[{"content":"<s>","rstrip":true},{"content":"b a","normalized":true,"single_word":true}]`,
		`"normalizer":{"type":"Sequence","normalizers":[{"type":"NFC"},{"type":"Prepend","prepend":"a"},{"type":"Replace","pattern":{"String":" "},"content":"b"}]}`,
		`"pre_tokenizer":{"type":"Metaspace","replacement":"b","prepend_scheme":"first","split":false}`,
		`"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"Split","pattern":{"String":"."},"behavior":"Removed"},{"type":"ByteLevel"}]}`,
	} {
		f.Add(fileWith(top, `"unk_token":"?","fuse_unk":true,"vocab":{"?":3," ":4,".":5}`), text)
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		if tok, err := Parse(file); err == nil {
			checkCuts(t, tok, text, 1)
		}
	})
}

package sim

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"
)

func TestWriteTokenizer(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	check(t, WriteTokenizer(dir))
	read := func(name string) gjson.Result {
		data, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		return gjson.ParseBytes(data)
	}
	equal(t, "template", read("tokenizer_config.json").Get("chat_template").Str, chatTemplate)

	file := read("tokenizer.json")
	vocab := file.Get("model.vocab").Map()
	equal(t, "tokens", len(vocab), len(vocabulary().texts))
	for spelling, text := range map[string]string{"Ġthe": " the", "Ċ": "\n", "ġ": "\x7f", "Ń": "\xad", "ÿ": "\xff", turnEnd: turnEnd} {
		equal(t, spelling, vocabulary().texts[vocab[spelling].Int()], text)
	}
	merges := file.Get("model.merges").Array()
	equal(t, "bytes, merges and special tokens", 256+len(merges)+len(file.Get("added_tokens").Array()), len(vocab))
	for rank, merge := range merges {
		equal(t, merge.Raw, int(vocab[merge.Get("0").Str+merge.Get("1").Str].Int()), 256+rank)
	}
	equal(t, "writing under a file fails", WriteTokenizer(filepath.Join(dir, "tokenizer.json")) != nil, true)
}

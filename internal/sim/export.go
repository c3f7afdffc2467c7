package sim

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// WriteTokenizer writes the simulator's tokenizer and chat template into dir, which it creates
// if need be, as a Hugging Face folder: tokenizer.json and tokenizer_config.json.
func WriteTokenizer(dir string) error {
	settings := object{
		"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": chatTemplate, "model_max_length": DefaultMaxModelLen,
		"bos_token": nil, "eos_token": turnEnd, "pad_token": endOfText, "clean_up_tokenization_spaces": false,
	}
	err := cmp.Or(
		os.MkdirAll(dir, 0o755),
		writeJSON(filepath.Join(dir, "tokenizer.json"), vocabulary().huggingFace()),
		writeJSON(filepath.Join(dir, "tokenizer_config.json"), settings),
	)
	if err != nil {
		return fmt.Errorf("write tokenizer: %w", err)
	}
	return nil
}

func writeJSON(path string, value object) error {
	data, err := encode(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// huggingFace returns the contents of tokenizer.json.
func (t *tokenizer) huggingFace() object {
	const firstMerge = 256
	merges := make([][2]string, len(t.merges))
	for p, id := range t.merges {
		merges[id-firstMerge] = [2]string{byteLevel(t.texts[p[0]]), byteLevel(t.texts[p[1]])}
	}
	vocab := object{}
	var added []object
	for id, text := range t.texts {
		vocab[byteLevel(text)] = id
		if slices.Contains(addedTokens, text) {
			added = append(added, object{
				"id": id, "content": text, "special": slices.Contains(specialTokens, text),
				"single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
			})
		}
	}
	bytes := object{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false}
	// Splitting at spaces changes no id, but makes a tokenizer work a word at a time, as it does for real models.
	words := object{"type": "Split", "pattern": object{"String": " "}, "behavior": "MergedWithNext", "invert": false}
	return object{
		"version": "1.0", "added_tokens": added, "pre_tokenizer": object{"type": "Sequence", "pretokenizers": []object{words, bytes}}, "decoder": bytes,
		"model": object{
			"type": "BPE", "vocab": vocab, "merges": merges, "fuse_unk": false, "byte_fallback": false, "ignore_merges": false,
		}.withNulls("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"),
	}.withNulls("truncation", "padding", "normalizer", "post_processor")
}

// byteLevel spells text in the byte-level alphabet, where the bytes that do not print take the
// letters from U+0100 on, in order.
func byteLevel(text string) string {
	letters := make([]rune, len(text))
	for i := range letters {
		switch b := rune(text[i]); {
		case b <= ' ':
			letters[i] = 0x100 + b
		case b >= 0x7F && b <= 0xA0:
			letters[i] = 0x121 + b - 0x7F
		case b == 0xAD:
			letters[i] = 0x143
		default:
			letters[i] = b
		}
	}
	return string(letters)
}

// Package tokenizer turns text into the token ids that Hugging Face's tokenizers library gives for the
// same tokenizer.json. It reads the BPE tokenizers of language models, byte-level and
// SentencePiece-style, and refuses by name whatever else a file asks for.
//
// Text takes the same steps as in that library: added tokens are taken out, the rest is normalized,
// added tokens that match normalized text are taken out, pre-tokenizers cut what is left into words,
// and the model merges each word.
package tokenizer

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// maxFileSize is several times the size of the largest published tokenizer.
const maxFileSize = 256 << 20

// A Tokenizer is safe for concurrent use.
type Tokenizer struct {
	rawTokens        addedTokens
	normalizers      normalizers
	normalizedTokens addedTokens
	stages           []stage
	model            *model
	before, after    []uint32

	asciiCuts asciiCuts
	words     wordCache
	encoders  sync.Pool
}

// Load reads a tokenizer.json.
func Load(path string) (*Tokenizer, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	t, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Parse reads the contents of a tokenizer.json. An error for a sound file that needs something this
// package lacks wraps [errors.ErrUnsupported].
func Parse(data []byte) (*Tokenizer, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("larger than %d MiB", maxFileSize>>20)
	}
	var f file
	if err := json.Unmarshal(data, &f, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, fmt.Errorf("not a tokenizer file: %w", err)
	}
	if f.Model == nil {
		return nil, errors.New("not a tokenizer file: it has no model")
	}

	var (
		t         Tokenizer
		byteLevel bool
		err       error
	)
	if t.normalizers, err = newNormalizers(f.Normalizer.flatten()); err != nil {
		return nil, fmt.Errorf("normalizer: %w", err)
	}
	if t.stages, byteLevel, err = newStages(f.PreTokenizer.flatten()); err != nil {
		return nil, fmt.Errorf("pre_tokenizer: %w", err)
	}
	if t.model, err = newModel(f.Model, byteLevel); err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	if err = t.addTokens(f.AddedTokens, f.Model.Vocab); err != nil {
		return nil, fmt.Errorf("added_tokens: %w", err)
	}
	if t.before, t.after, err = specials(f.PostProcessor.flatten()); err != nil {
		return nil, fmt.Errorf("post_processor: %w", err)
	}
	t.asciiCuts = t.findASCIICuts()
	t.words = newWordCache()
	t.encoders.New = func() any { return newEncoder(&t) }
	return &t, nil
}

// Append appends the ids of text, without those of [Tokenizer.Specials]. It fails only if the file has
// a regular expression of its own and that takes too long; ids then comes back as it was.
func (t *Tokenizer) Append(ids []uint32, text string) ([]uint32, error) {
	return t.append(ids, text, textStart)
}

func (t *Tokenizer) append(ids []uint32, text string, at position) ([]uint32, error) {
	e := t.encoders.Get().(*encoder)
	defer t.encoders.Put(e)
	return e.encode(ids, text, at)
}

// Specials returns the ids that add_special_tokens puts around a text. The caller must not change them.
func (t *Tokenizer) Specials() (before, after []uint32) {
	return t.before, t.after
}

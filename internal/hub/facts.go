package hub

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/warmgate/warmgate/internal/human"
)

const (
	configFile = "config.json"
	// maxListing is larger than the file list of a model with ten thousand shards.
	maxListing = 16 << 20
)

// Facts is the metadata that can be read without loading a model. A zero value is unknown.
type Facts struct {
	ModelType     string   `json:"model_type"`
	Architectures []string `json:"architectures"`
	// WeightBytes is the least that its weights take once loaded.
	WeightBytes int64     `json:"weight_bytes"`
	Created     time.Time `json:"created,omitzero"`

	isFloat32 bool // the weights are stored as float32
}

// Known reports whether the model's config.json said what it is.
func (f Facts) Known() bool { return f.ModelType != "" || len(f.Architectures) > 0 }

func (f *Facts) readConfig(r io.Reader) error {
	var config struct {
		ModelType     string   `json:"model_type"`
		Architectures []string `json:"architectures"`
		DType         any      `json:"dtype"`
		TorchDType    any      `json:"torch_dtype"`
	}
	text, err := io.ReadAll(human.UTF8Reader(io.LimitReader(r, maxListing)))
	if err != nil {
		return err
	}
	// Python writes Infinity and NaN for some models' limits, although JSON has neither.
	plain := strings.NewReplacer(": Infinity", ": null", " Infinity", " null", ": NaN", ": null").Replace(string(text))
	if err := json.Unmarshal([]byte(plain), &config); err != nil {
		return fmt.Errorf("%s is not a model's settings: %w", configFile, err)
	}
	f.ModelType = config.ModelType
	f.Architectures = config.Architectures
	f.isFloat32 = config.DType == "float32" || config.TorchDType == "float32"
	if !f.Known() {
		return errors.New(configFile + " names no model_type or architectures")
	}
	return nil
}

var shardNumber = regexp.MustCompile(`[-._]\d+(-of-|$)`)

// setWeightBytes takes the smallest set of weight files at the top of a repository, which may hold the same
// weights in several formats. If there is a GGUF file the size stays unknown: an engine loads one of many, and
// may keep part of it off the GPU.
func (f *Facts) setWeightBytes(sizes map[string]int64) {
	sets := map[string]int64{}
	for name, size := range sizes {
		if strings.HasSuffix(name, ".gguf") {
			return
		}
		for _, set := range [][2]string{{"model", ".safetensors"}, {"consolidated", ".safetensors"}, {"pytorch_model", ".bin"}} {
			rest, prefixed := strings.CutPrefix(name, set[0])
			shard, suffixed := strings.CutSuffix(rest, set[1])
			// A variant such as model.fp16.safetensors is a set of its own, and so is each number of shards.
			if prefixed && suffixed && !strings.Contains(name, "/") {
				sets[set[0]+shardNumber.ReplaceAllString(shard, "$1")] += size
			}
		}
	}
	for _, size := range sets {
		f.WeightBytes = min(cmp.Or(f.WeightBytes, size), size)
	}
	if f.isFloat32 {
		f.WeightBytes /= 2 // Engines load float32 weights in half precision.
	}
}

// FolderFacts reads a model's folder. Its age is that of its config.json.
func FolderFacts(dir string) (f Facts, err error) {
	path := filepath.Join(dir, configFile)
	info, err := os.Stat(path)
	if err != nil {
		return f, err
	}
	if !info.Mode().IsRegular() {
		return f, fmt.Errorf("%s is not a file", path)
	}
	config, err := os.Open(path)
	if err != nil {
		return f, err
	}
	defer config.Close()
	if err := f.readConfig(config); err != nil {
		return Facts{}, err
	}
	entries, _ := os.ReadDir(dir) // If the folder cannot be listed, the size stays unknown.
	sizes := map[string]int64{}
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil {
			sizes[entry.Name()] = info.Size()
		}
	}
	f.setWeightBytes(sizes)
	f.Created = info.ModTime().UTC()
	return f, nil
}

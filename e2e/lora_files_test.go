//go:build e2e && linux

package e2e

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"
)

const adapterRank = 8

// writeAdapter writes a LoRA adapter of random weights, in PEFT's layout. It changes
// the attention's keys and values, so its cached blocks are of no use to other weights.
func writeAdapter(t *testing.T, dir string, seed uint64) {
	t.Helper()
	config, err := os.ReadFile(installed(t, "model/config.json"))
	must(t, err)
	size := func(name string) int { return int(gjson.GetBytes(config, name).Int()) }
	hidden := size("hidden_size")
	keys := hidden / size("num_attention_heads") * size("num_key_value_heads")

	file := tensorFile{random: rand.New(rand.NewPCG(seed, 0)), header: params{}}
	modules := []string{"q_proj", "k_proj", "v_proj"}
	for layer := range size("num_hidden_layers") {
		for i, outputs := range []int{hidden, keys, keys} {
			name := fmt.Sprintf("base_model.model.model.layers.%d.self_attn.%s", layer, modules[i])
			file.add(name+".lora_A.weight", adapterRank, hidden, 1/math.Sqrt(float64(hidden)))
			file.add(name+".lora_B.weight", outputs, adapterRank, 0.5)
		}
	}
	settings, err := json.Marshal(params{
		"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": adapterRank, "lora_alpha": adapterRank, "target_modules": modules,
		"base_model_name_or_path": "model", // vLLM's resolver compares this with its --model.
	})
	must(t, err)
	must(t, os.MkdirAll(dir, 0o750))
	must(t, os.WriteFile(filepath.Join(dir, "adapter_config.json"), settings, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "adapter_model.safetensors"), file.bytes(t), 0o600))
}

// A tensorFile is a safetensors file of random matrices.
type tensorFile struct {
	random *rand.Rand
	header params
	data   []byte
}

func (f *tensorFile) add(name string, rows, columns int, deviation float64) {
	start := len(f.data)
	for range rows * columns {
		f.data = binary.LittleEndian.AppendUint32(f.data, math.Float32bits(float32(f.random.NormFloat64()*deviation)))
	}
	f.header[name] = params{"dtype": "F32", "shape": []int{rows, columns}, "data_offsets": []int{start, len(f.data)}}
}

func (f *tensorFile) bytes(t *testing.T) []byte {
	t.Helper()
	header, err := json.Marshal(f.header)
	must(t, err)
	for len(header)%8 != 0 {
		header = append(header, ' ') // Readers map the data in place, so it must be aligned.
	}
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), f.data...)
}

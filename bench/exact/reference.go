package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	referenceVersion = "0.23.3"
	referencePackage = "tokenizers==" + referenceVersion
)

//go:embed reference.py
var referenceScript string

// A reference is Hugging Face's Rust library, on one thread of a Python process.
type reference struct {
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *json.Decoder
}

func startReference(ctx context.Context, python, tokenizerFile string) (*reference, error) {
	python, err := installReference(ctx, python)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, python, "-c", referenceScript, tokenizerFile)
	cmd.Env = append(os.Environ(), "TOKENIZERS_PARALLELISM=false")
	cmd.Stderr = os.Stderr
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &reference{cmd, orders, json.NewDecoder(answers)}, cmd.Start()
}

// installReference returns the interpreter of a virtual environment that has the library.
func installReference(ctx context.Context, python string) (string, error) {
	venv := filepath.Join(".cache", "tokenizers-"+referenceVersion)
	installed := filepath.Join(venv, "bin", "python")
	if exec.CommandContext(ctx, installed, "-c", "import tokenizers").Run() == nil {
		return installed, nil
	}
	for _, step := range [][]string{
		{python, "-m", "venv", "--clear", venv},
		// Its one dependency is for downloads.
		{installed, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps", referencePackage},
	} {
		if out, err := exec.CommandContext(ctx, step[0], step[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("install %s: %w\n%s", referencePackage, err, out)
		}
	}
	return installed, nil
}

// tokenize returns the ids of all the prompts, and the CPU time that a freshly loaded tokenizer takes for them. The
// prompts are a []string, or a [][]uint32 of ids that stand for the texts.
func (r *reference) tokenize(prompts any) ([]uint32, time.Duration, error) {
	var answer struct {
		IDs         []uint32
		Nanoseconds time.Duration
	}
	err := json.NewEncoder(r.orders).Encode(prompts)
	if err == nil {
		err = r.answers.Decode(&answer)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("the reference ended: %w", err)
	}
	return answer.IDs, answer.Nanoseconds, nil
}

func (r *reference) stop() {
	r.orders.Close()
	_ = r.cmd.Wait() // tokenize has reported any failure
}

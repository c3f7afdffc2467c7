package plan

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
)

var (
	parseKind    = oneOf(Kinds...)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

func readEngine(n node) (e Engine, err error) {
	if n.isScalar() {
		e.Kind, err = parsed(parseKind)(n)
	} else {
		err = e.decode(n)
	}
	e.Name = cmp.Or(e.Name, e.Kind)
	return e, err
}

func (e *Engine) decode(n node) error {
	keys := fields{
		"kind":    scalar(&e.Kind, parseKind),
		"name":    scalar(&e.Name, fileName),
		"image":   scalar(&e.Image, operand),
		"program": into(&e.Program, readCommand),
		"command": into(&e.Command, readCommand),
		"stop":    into(&e.Stop, readCommand),
		"prefill": e.Prefill.fields().decode,
		"decode":  e.Decode.fields().decode,
		"expect":  into(&e.Expect, jsonObject[any]),
	}
	maps.Copy(keys, e.fields())
	if err := keys.decode(n); err != nil {
		return err
	}
	command, custom := n.get("command")
	switch {
	case e.Kind == "":
		return n.errorf("this engine has no kind; add one, as in kind: vllm")
	case custom && e.Program != nil:
		return command.errorf("it replaces the whole start line, so it cannot go with program")
	case custom && !uses("port", e.Command, e.words()):
		return command.errorf("there is no {port} in it, its args or its env, so its workers could not be found")
	case e.Image == "" && uses("image", e.Program, e.Command, e.Stop, e.words(), e.Prefill.words(), e.Decode.words()):
		return n.errorf("this engine uses {image} but has no image")
	}
	return nil
}

func (a *Additions) fields() fields {
	return fields{"args": into(&a.Args, readWords), "env": into(&a.Env, readEnv)}
}

// words are all of a that may hold placeholders.
func (a Additions) words() []string {
	return slices.AppendSeq(slices.Clone(a.Args), maps.Values(a.Env))
}

const noShell = "there is no shell to split a line; write a list with one item for each word, as in [--max-num-seqs, 8]"

func readCommand(n node) ([]string, error) {
	words, err := readWords(n)
	switch {
	case err != nil:
		return nil, err
	case len(words) == 0 || words[0] == "":
		return nil, n.errorf("it names no program")
	case strings.Contains(words[0], " -") || strings.Contains(words[0], " {"):
		return nil, n.errorf(noShell)
	}
	return words, nil
}

func readWords(n node) (words []string, err error) {
	if !n.isList() && !n.isNull() {
		return nil, n.errorf(noShell)
	}
	for _, item := range n.elements() {
		word, err := readTemplate(item)
		if err != nil {
			return nil, err
		}
		words = append(words, word)
	}
	return words, nil
}

func readEnv(n node) (map[string]string, error) {
	entries, err := n.pairs()
	if len(entries) == 0 {
		return nil, err
	}
	env := map[string]string{}
	for _, e := range entries {
		if !variableName.MatchString(e.key.text) {
			name, _, _ := strings.Cut(e.key.text, "=") // What follows may be a secret.
			return nil, e.key.errorf("env: write NAME: value, with only letters, digits and underscores in the name (near %s)", human.Quote(name))
		}
		if env[e.key.text], err = readTemplate(e.value); err != nil {
			return nil, err
		}
	}
	return env, nil
}

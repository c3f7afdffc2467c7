package plan

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func readEngine(n setting.Node) (e Engine, err error) {
	if n.IsScalar() {
		err = setting.Word(&e.Kind, Kinds...).Decode(n)
	} else {
		err = e.decode(n)
	}
	e.Name = cmp.Or(e.Name, e.Kind)
	return e, err
}

func (e *Engine) decode(n setting.Node) error {
	keys := setting.Keys{
		"kind":    setting.Word(&e.Kind, Kinds...),
		"name":    setting.Scalar(&e.Name, parseFileName),
		"image":   setting.Scalar(&e.Image, parseOperand),
		"program": setting.Into(&e.Program, readCommand),
		"command": setting.Into(&e.Command, readCommand),
		"stop":    setting.Into(&e.Stop, readCommand),
		"prefill": e.Prefill.keys(),
		"decode":  e.Decode.keys(),
		"expect":  setting.Into(&e.Expect, setting.JSONObject[any]),
	}
	maps.Copy(keys, e.keys())
	if err := keys.Decode(n); err != nil {
		return err
	}
	command, custom := n.Get("command")
	switch {
	case e.Kind == "":
		return n.Errorf("this engine has no kind; add one, as in kind: vllm")
	case custom && e.Program != nil:
		return command.Errorf("it replaces the whole start line, so it cannot go with program")
	case custom && !uses("port", e.Command, e.words()):
		return command.Errorf("there is no {port} in it, its args or its env, so its workers could not be found")
	case e.Image == "" && uses("image", e.Program, e.Command, e.Stop, e.words(), e.Prefill.words(), e.Decode.words()):
		return n.Errorf("this engine uses {image} but has no image")
	}
	return nil
}

func (a *Additions) keys() setting.Keys {
	return setting.Keys{"args": setting.Into(&a.Args, readWords), "env": setting.Into(&a.Env, readEnv)}
}

// words returns the arguments and the variables' values, all of which may hold placeholders.
func (a Additions) words() []string {
	return slices.AppendSeq(slices.Clone(a.Args), maps.Values(a.Env))
}

const noShell = "there is no shell to split a line; write a list with one item for each word, as in [--max-num-seqs, 8]"

func readCommand(n setting.Node) ([]string, error) {
	words, err := readWords(n)
	switch {
	case err != nil:
		return nil, err
	case len(words) == 0 || words[0] == "":
		return nil, n.Errorf("it names no program")
	case strings.Contains(words[0], " -") || strings.Contains(words[0], " {"):
		return nil, n.Errorf(noShell)
	}
	return words, nil
}

func readWords(n setting.Node) (words []string, err error) {
	if !n.IsList() && !n.IsNull() {
		return nil, n.Errorf(noShell)
	}
	for _, item := range n.Items() {
		word, err := readTemplate(item)
		if err != nil {
			return nil, err
		}
		words = append(words, word)
	}
	return words, nil
}

func readEnv(n setting.Node) (map[string]string, error) {
	entries, err := n.Entries()
	if len(entries) == 0 {
		return nil, err
	}
	env := map[string]string{}
	for _, e := range entries {
		if !variableName.MatchString(e.Key.Text) {
			name, _, _ := strings.Cut(e.Key.Text, "=") // What follows may be a secret.
			return nil, e.Key.Errorf("env: write NAME: value, with only letters, digits and underscores in the name (near %s)", human.Quote(name))
		}
		if env[e.Key.Text], err = readTemplate(e.Value); err != nil {
			return nil, err
		}
	}
	return env, nil
}

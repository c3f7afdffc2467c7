package plan

import (
	"strings"

	"github.com/warmgate/warmgate/internal/human"
)

// Catalog says what each type of GPU is and may run, by GPUType.
type Catalog map[string]CatalogEntry

// CatalogEntry is one type of GPU.
type CatalogEntry struct {
	MemoryBytes int64 // 0 if unknown
	// Frameworks are those allowed, by task type; under "" for any.
	Frameworks map[string][]string
}

// Frameworks is nil where the catalog does not say.
func (c Catalog) Frameworks(gpuType, taskType string) []string {
	if own := c[gpuType].Frameworks[taskType]; own != nil {
		return own
	}
	return c[gpuType].Frameworks[""]
}

// LoadCatalog reads and checks one. An error in it reads "FILE:LINE: cause".
func LoadCatalog(path string) (Catalog, error) {
	text, err := human.ReadText(path)
	if err != nil {
		return nil, err
	}
	root, err := parseTree(path, text)
	if err == nil {
		err = checkVersion(root)
	}
	if err != nil {
		return nil, err
	}
	c := Catalog{}
	if err := (fields{"version": scalar(new(int), atLeast(1)), "gpus": c.decode}).decode(root); err != nil {
		return nil, err
	}
	if len(c) == 0 {
		return nil, root.errorf("the catalog has no gpus")
	}
	return c, nil
}

func (c Catalog) decode(n node) error {
	gpus, err := n.pairs()
	for _, g := range gpus {
		name, entry := GPUType(g.key.text), CatalogEntry{Frameworks: map[string][]string{}}
		if _, repeated := c[name]; repeated {
			return g.key.errorf("%s is listed twice", human.Quote(name))
		}
		memory := func(text string) (int64, error) { return human.ParseSize(text, 1<<20) }
		if err := (fields{"memory": scalar(&entry.MemoryBytes, memory), "frameworks": entry.decodeFrameworks}).decode(g.value); err != nil {
			return err
		}
		c[name] = entry
	}
	return err
}

func (e CatalogEntry) decodeFrameworks(n node) error {
	byType := n.entries
	if !n.isMap() {
		byType = []entry{{value: n}}
	}
	for _, of := range byType {
		var names []string
		if err := list(&names, parsed(fileName), itself)(of.value); err != nil {
			return err
		}
		for i, name := range names {
			names[i] = Framework(name)
		}
		e.Frameworks[strings.ToLower(of.key.text)] = names
	}
	return nil
}

package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
)

// readOptions passes each KEY=VALUE of a SPEC to set, with the key spelt as in keys. noun says what the SPEC describes.
func readOptions(noun string, options, keys []string, set func(key, value string) error) error {
	var seen []string
	for _, option := range options {
		if strings.TrimSpace(option) == "" {
			continue
		}
		key, value, ok := strings.Cut(option, "=")
		if !ok {
			return fmt.Errorf("%s is not KEY=VALUE; a comma starts an option, so give each %s separately", human.Quote(option), noun)
		}
		key, err := human.Choose("option", key, keys)
		if err != nil {
			return err
		}
		if slices.Contains(seen, key) {
			return fmt.Errorf("%s is given twice", key)
		}
		seen = append(seen, key)
		if err := set(key, strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}

func parseWeight(text string) (float64, error) {
	const least, most = 0.001, 1_000_000
	weight, ok := human.ParseNumber(text)
	if !ok || weight < least || weight > most {
		return 0, fmt.Errorf("weight %s is not a number between %g and %d", human.Quote(text), least, most)
	}
	return weight, nil
}

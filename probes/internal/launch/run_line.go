package launch

import "time"

// RunLine runs a plan's command to its end, as a stop line is run: with no shell, and out of Ctrl-C's reach.
func RunLine(words []string, dir string, timeout time.Duration) error {
	return (&stopLine{Words: words, Dir: dir}).run(timeout)
}

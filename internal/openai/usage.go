package openai

import (
	"strconv"

	"github.com/warmgate/warmgate/inference"
)

// scanUsage reads every whole "usage" object in a fragment of JSON. Later counts replace earlier ones.
func scanUsage(u *inference.Usage, fragment []byte, api inference.API) {
	for {
		if fragment = findKey(fragment, `usage"`); len(fragment) == 0 {
			return
		}
		if fragment[0] != '{' {
			continue
		}
		end := skipValue(fragment, 0)
		if end < 0 {
			return
		}
		readUsage(u, fragment[:end], api)
		fragment = fragment[end:]
	}
}

func readUsage(u *inference.Usage, object []byte, api inference.API) {
	prompt, created, hasPrompt := 0, 0, false
	for key, value := range Members(object) {
		switch string(key) {
		case "prompt_tokens", "input_tokens":
			prompt, hasPrompt = count(value)
		case "completion_tokens", "output_tokens":
			if n, ok := count(value); ok {
				u.Completion, u.Reported = n, true
			}
		case "cache_creation_input_tokens":
			created, _ = count(value)
		case "cache_read_input_tokens":
			readCached(u, value)
		case "prompt_tokens_details", "input_tokens_details":
			for key, value := range Members(value) {
				if string(key) == "cached_tokens" {
					readCached(u, value)
				}
			}
		}
	}
	if hasPrompt {
		// The Messages API counts cached tokens apart from the input; the others count them within it.
		u.Prompt, u.Reported = prompt, true
		if api == inference.Messages {
			u.Prompt += u.Cached + created
		}
	}
}

// readTimings reads the counts with which llama.cpp ends a stream, whether or not usage was asked for.
func readTimings(u *inference.Usage, timings []byte) (found bool) {
	var values [3][]byte
	Pick(timings, []string{"cache_n", "prompt_n", "predicted_n"}, values[:])
	var counts [3]int
	for i, value := range values {
		if value == nil {
			return false
		}
		if counts[i], found = count(value); !found {
			return false
		}
	}
	cached, computed, generated := counts[0], counts[1], counts[2]
	*u = inference.Usage{Prompt: cached + computed, Completion: generated, Cached: cached, Reported: true, HasCached: true}
	return true
}

// readCached lets no null erase a count that an earlier event gave.
func readCached(u *inference.Usage, value []byte) {
	if n, ok := count(value); ok {
		u.Cached, u.HasCached = n, true
	}
}

func count(value []byte) (int, bool) {
	if value[0] < '0' || value[0] > '9' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(value), 10, 31)
	if err != nil {
		return 0, false
	}
	return int(n), true
}

// ReadUsage reads one "usage" object of that API.
func ReadUsage(object []byte, api inference.API) (u inference.Usage) {
	readUsage(&u, object, api)
	return u
}

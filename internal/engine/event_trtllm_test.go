package engine

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/routing/kvcache"
)

// decodePolls gives replies to one decoder. Of the Inexact events it keeps one, at the end.
func decodePolls(replies ...string) (all []kvcache.Event, err error) {
	var decoder PollDecoder
	for _, reply := range replies {
		drained, err := parsePoll([]byte(reply))
		if err != nil {
			return nil, err
		}
		for _, e := range drained {
			events, err := decoder.Decode(e)
			if err != nil {
				return nil, err
			}
			all = append(all, events...)
		}
	}
	if exact := slices.DeleteFunc(all, func(e kvcache.Event) bool { return e.Type == kvcache.Inexact }); len(exact) < len(all) {
		return append(exact, kvcache.Event{Type: kvcache.Inexact}), nil
	}
	return all, nil
}

func TestEventsThatTensorRTWrote(t *testing.T) {
	const second = "+a>b/4[5 6 7 8]"
	for name, want := range map[string]string{
		"life":    "cleared +ab/4" + twoBlocks + " +b>c/4" + thirdBlock + " -c",
		"partial": "+a/4" + oneBlock,
		"salt":    "+ab/4" + twoBlocks + "(,tenant)",
		"media":   "+abc/4" + oneBlock + " +ab/4[]",
		"windows": "+ab/4" + twoBlocks + " -b inexact",
		"tiers":   "cleared +ab/4" + twoBlocks + " -b " + second + " -b " + second + " -b inexact",
	} {
		events, err := decodePolls(string(eventFixture(t, "trtllm/"+name+".json")))
		if got := describeEvents(events); err != nil || got != want {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, got, want)
		}
	}
}

const drainedPair = `[{},{"event_id":1,"window_size":8,"data":{"type":"stored","parent_hash":null,"blocks":[
	{"block_hash":"ab","tokens":[{"token_id":5}]},{"block_hash":-1,"cache_salt":77,"tokens":[{"token_id":6}]}]}}]`

func TestPolledHashesMayBeTextOrSigned(t *testing.T) {
	events, err := decodePolls(drainedPair,
		`[{"event_id":2,"window_size":8,"data":{"type":"removed","block_hashes":[18446744073709551615,"ab","ac"]}},
		{"event_id":3,"window_size":8,"layer_group_id":1,"data":{"type":"removed","block_hashes":["ab"]}}]`)
	if got := describeEvents(events); err != nil || got != "+ab/1[5] -bac inexact" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestUnknownPolledEventsAreNamedErrorsWithoutTokens(t *testing.T) {
	for name, reply := range map[string]string{
		"not a list":          `{"events":[]}`,
		"a new type":          `[{"window_size":8,"data":{"type":"moved"}}]`,
		"no data":             `[{"event_id":2}]`,
		"no hashes":           `[{"window_size":8,"data":{"type":"removed","hashes":[1]}}]`,
		"bare ids":            strings.Replace(drainedPair, `{"token_id":5}`, "31337", 1),
		"a fractional id":     strings.Replace(drainedPair, `:5}`, ":31337.5}", 1),
		"renamed ids":         strings.ReplaceAll(drainedPair, "token_id", "id"),
		"a wider window, now": strings.Replace(drainedPair, `:8,`, ":9,", 1),
		"bottomless lists":    strings.Repeat("[", 1<<20),
	} {
		if _, err := decodePolls(drainedPair, reply); !errors.Is(err, ErrUndecodable) || strings.Contains(err.Error(), "31337") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzPollDecoder(f *testing.F) {
	addEventFixtures(f, "*.json")
	f.Add([]byte(drainedPair))
	f.Fuzz(func(t *testing.T, reply []byte) {
		events, err := decodePolls(string(reply))
		if err != nil && !errors.Is(err, ErrUndecodable) {
			t.Fatal(err)
		}
		checkShape(t, events)
	})
}

package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// maxPollReply bounds one poll's reply: some two million tokens.
const maxPollReply = 128 << 20

// PolledEvent is one of TensorRT-LLM's events. Give it to the PollDecoder of its rank.
type PolledEvent struct {
	ID     uint64      `json:"event_id"` // counts from 0 in each rank
	Rank   int         `json:"attention_dp_rank"`
	Window int         `json:"window_size"`
	Group  int         `json:"layer_group_id"`
	Data   *polledData `json:"data"`
	// maxWindow is the largest window in the same reply. It keeps a decoder that starts late from following a
	// smaller window first.
	maxWindow int
}

type polledData struct {
	Type   string        `json:"type"`
	Levels []int         `json:"num_blocks_per_cache_level"`
	Parent *polledHash   `json:"parent_hash"`
	Blocks []polledBlock `json:"blocks"`
	Hashes []polledHash  `json:"block_hashes"`
	Hash   polledHash    `json:"block_hash"`
	Move   *struct {
		From int `json:"old_value"`
		To   int `json:"new_value"`
	} `json:"cache_level"`
}

type polledBlock struct {
	Hash   *polledHash `json:"block_hash"`
	Tokens []struct {
		ID    *int64 `json:"token_id"`
		Extra uint64 `json:"token_extra_id"`
	} `json:"tokens"`
	Level int               `json:"cache_level"`
	Salt  any               `json:"cache_salt"`
	Media []json.RawMessage `json:"mm_keys"`
}

// polledHash is a number of 64 bits, or a digest in a string.
type polledHash uint64

func (h *polledHash) UnmarshalJSON(text []byte) error {
	var n uint64
	var err error
	switch text[0] {
	case '"':
		n = xxhash.Sum64(text)
	case '-':
		var signed int64
		signed, err = strconv.ParseInt(string(text), 10, 64)
		n = uint64(signed)
	default:
		n, err = strconv.ParseUint(string(text), 10, 64)
	}
	*h = polledHash(n)
	return err
}

// PollEvents fetches the events that TensorRT-LLM has buffered. The engine then forgets them, so each event
// reaches only one caller. closing is true if the engine announced the end of the connection.
func (c Client) PollEvents(ctx context.Context) (events []PolledEvent, closing bool, err error) {
	reply, err := c.do(ctx, http.MethodPost, "/kv_cache_events", nil, maxPollReply)
	if err != nil {
		return nil, false, err
	}
	events, err = parsePoll(reply.body)
	return events, reply.closing, err
}

func parsePoll(body []byte) ([]PolledEvent, error) {
	var events []PolledEvent
	if json.Unmarshal(body, &events) != nil { // The decoder's error may quote a token.
		return nil, fmt.Errorf("%w: the reply is not the JSON expected", ErrUndecodable)
	}
	// The engine writes None as an empty object.
	events = slices.DeleteFunc(events, func(e PolledEvent) bool { return e == PolledEvent{} })
	var maxWindow int
	for _, e := range events {
		maxWindow = max(maxWindow, e.Window)
	}
	for i := range events {
		events[i].maxWindow = maxWindow
	}
	return events, nil
}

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

// maxDrain bounds one poll's reply: some two million tokens.
const maxDrain = 128 << 20

// Drained is one of TensorRT-LLM's events, for the DrainDecoder of its rank.
type Drained struct {
	ID     uint64       `json:"event_id"` // counts from 0 in each rank
	Rank   int          `json:"attention_dp_rank"`
	Window int          `json:"window_size"`
	Group  int          `json:"layer_group_id"`
	Data   *drainedData `json:"data"`
	// widest is the largest window in the same reply, so that a late joiner does not start on a smaller.
	widest int
}

type drainedData struct {
	Type   string         `json:"type"`
	Levels []int          `json:"num_blocks_per_cache_level"`
	Parent *drainedHash   `json:"parent_hash"`
	Blocks []drainedBlock `json:"blocks"`
	Hashes []drainedHash  `json:"block_hashes"`
	Hash   drainedHash    `json:"block_hash"`
	Move   *struct {
		From int `json:"old_value"`
		To   int `json:"new_value"`
	} `json:"cache_level"`
}

type drainedBlock struct {
	Hash   *drainedHash `json:"block_hash"`
	Tokens []struct {
		ID    *int64 `json:"token_id"`
		Extra uint64 `json:"token_extra_id"`
	} `json:"tokens"`
	Level int               `json:"cache_level"`
	Salt  any               `json:"cache_salt"`
	Media []json.RawMessage `json:"mm_keys"`
}

// drainedHash is a number of 64 bits, or a digest in a string.
type drainedHash uint64

func (h *drainedHash) UnmarshalJSON(text []byte) error {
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
	*h = drainedHash(n)
	return err
}

// Drain takes the events that TensorRT-LLM has gathered, which it then forgets.
// Closing says that the engine announced the end of the connection.
func (c Client) Drain(ctx context.Context) (events []Drained, closing bool, err error) {
	reply, err := c.ask(ctx, http.MethodPost, "/kv_cache_events", nil, maxDrain)
	if err != nil {
		return nil, false, err
	}
	events, err = parseDrain(reply.body)
	return events, reply.closing, err
}

func parseDrain(body []byte) ([]Drained, error) {
	var events []Drained
	if json.Unmarshal(body, &events) != nil { // Its error may quote a token.
		return nil, fmt.Errorf("%w: the reply is not the JSON expected", ErrUndecodable)
	}
	events = slices.DeleteFunc(events, func(e Drained) bool { return e == Drained{} }) // How the engine writes None.
	var widest int
	for _, e := range events {
		widest = max(widest, e.Window)
	}
	for i := range events {
		events[i].widest = widest
	}
	return events, nil
}

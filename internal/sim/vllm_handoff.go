package sim

import (
	"context"
	"net"
	"slices"
	"strconv"
)

// nixlParams is the kv_transfer_params of vLLM's NixlConnector.
type nixlParams struct {
	RemoteDecode  bool    `json:"do_remote_decode"`
	RemotePrefill bool    `json:"do_remote_prefill"`
	BlockIDs      [][]int `json:"remote_block_ids"`
	EngineID      string  `json:"remote_engine_id"`
	RequestID     string  `json:"remote_request_id"`
	Host          string  `json:"remote_host"`
	Port          int     `json:"remote_port"`
	Tokens        int     `json:"remote_num_tokens"`
	TPSize        int     `json:"tp_size"`
	CachedTokens  *int    `json:"remote_prefill_cached_tokens,omitzero"`
}

func (p nixlParams) key() string { return p.EngineID + "/" + p.RequestID }

func (x *exchange) vllmLeg(jobSpec) (leg, error) {
	var req struct {
		Params nixlParams `json:"kv_transfer_params"`
	}
	switch err := x.decode(&req); {
	case err != nil:
		return leg{}, err
	case !x.cfg.usesNIXL():
		return leg{}, nil
	case req.Params.RemotePrefill:
		return x.vllmDecodeLeg(req.Params)
	case req.Params.RemoteDecode && !x.faults.Load().OmitHandoff:
		return leg{keepsBlocks: true, after: x.vllmHoldBlocks}, nil
	}
	return leg{}, nil
}

// vllmHoldBlocks holds the blocks of every sequence, though the reply names only the first. The rest are stranded until
// the timeout, as in vLLM.
func (e *Engine) vllmHoldBlocks(_ context.Context, j *job) error {
	for _, q := range slices.Backward(j.sequences) {
		blocks := make([]int, e.cfg.blocksFor(q.promptTokens))
		for i := range blocks {
			blocks[i] = i + 1
		}
		p := nixlParams{
			RemotePrefill: true, BlockIDs: [][]int{blocks}, Tokens: q.promptTokens, TPSize: 1,
			EngineID: e.id, RequestID: newID(), Host: e.sideHost(), Port: e.sidePort.port(0),
		}
		e.holdForDecoder(p.key(), j.rank, q)
		j.replyFields = object{"kv_transfer_params": p}
	}
	return nil
}

func (x *exchange) vllmDecodeLeg(p nixlParams) (leg, error) {
	if len(p.BlockIDs) == 0 || p.EngineID == "" || p.RequestID == "" || p.Host == "" || p.Port == 0 {
		return leg{}, transferError("kv_transfer_params is incomplete")
	}
	addr := net.JoinHostPort(p.Host, strconv.Itoa(p.Port))
	pull := func(ctx context.Context, j *job) error {
		for choices := range slices.Chunk(j.sequences, j.choices) { // a second prompt finds the handoff gone
			if _, err := x.pull(ctx, addr, transferRequest{Key: p.key()}, j.rank, choices); err != nil {
				return err
			}
			choices[0].reportCached(p.CachedTokens)
		}
		return nil
	}
	decline := func() {
		ctx, cancel := x.withHandoffTimeout(x.context())
		defer cancel()
		_, _ = sendTransferRequest(ctx, addr, transferRequest{Key: p.key(), Declines: true}) // If this fails, the timeout frees the blocks.
	}
	return leg{pulls: true, before: pull, onInvalid: decline}, x.checkPeer(addr)
}

package engine

import (
	"context"
	"math"
	"slices"

	dto "github.com/prometheus/client_model/go"

	"github.com/warmgate/warmgate/inference"
)

// vllmReasons divides vLLM's waiting requests. Those that wait for a handoff, an adapter or a grammar show no lack of room.
const vllmReasons = "vllm:num_requests_waiting_by_reason"

// rankQueue counts one data-parallel rank's sequences, and those of them that wait for room.
type rankQueue struct{ all, waiting int }

// Queue returns how many sequences wait in an engine for room, and how many others it has. An engine
// with several ranks has room while any has, so only what waits on all of them alike counts as waiting.
func (c Client) Queue(ctx context.Context, kind inference.Engine) (running, waiting int, err error) {
	var ranks []rankQueue
	if kind == inference.SGLang {
		ranks, err = c.sglangQueues(ctx)
	} else if series, known := activityByKind[kind]; known {
		ranks, err = c.scrapeQueues(ctx, series)
	}
	if err == nil && len(ranks) == 0 {
		err = ErrNoRoute
	}
	if err != nil {
		return 0, 0, noteMissingRoute(err)
	}
	all, least := 0, math.MaxInt
	for _, rank := range ranks {
		all += min(max(rank.all, 0), maxRequests)
		least = min(least, max(rank.waiting, 0), maxRequests)
	}
	return max(all-least*len(ranks), 0), least * len(ranks), nil
}

func (c Client) scrapeQueues(ctx context.Context, series activitySeries) (ranks []rankQueue, err error) {
	families, err := c.scrapePath(ctx, series.path, []string{series.running, series.waiting, vllmReasons})
	running, waiting := byRank(families[series.running].GetMetric()), byRank(families[series.waiting].GetMetric())
	forRoom := waiting
	if reasons := families[vllmReasons].GetMetric(); len(reasons) > 0 {
		forRoom = byRank(slices.DeleteFunc(reasons, func(m *dto.Metric) bool {
			return !slices.ContainsFunc(m.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName() == "reason" && l.GetValue() == "capacity" })
		}))
	}
	for rank := range waiting {
		ranks = append(ranks, rankQueue{running[rank] + waiting[rank], forRoom[rank]})
	}
	return ranks, err
}

// sglangQueues reads a route that, unlike SGLang's metrics, needs no flag and follows each prefill.
func (c Client) sglangQueues(ctx context.Context) (ranks []rankQueue, err error) {
	var reply struct {
		Loads []struct {
			Running int `json:"num_running_reqs"`
			Waiting int `json:"num_waiting_reqs"`
			// These are among the waiting ones, but wait for the other leg of their handoff.
			Handoffs struct {
				ForDecoder int `json:"prefill_bootstrap_queue_reqs"`
				ForBlocks  int `json:"decode_transfer_queue_reqs"`
			} `json:"disaggregation"`
		} `json:"loads"`
	}
	_, err = c.get(ctx, "/v1/loads?include=core,disagg", &reply)
	for _, load := range reply.Loads {
		ranks = append(ranks, rankQueue{load.Running + load.Waiting, load.Waiting - load.Handoffs.ForDecoder - load.Handoffs.ForBlocks})
	}
	return ranks, err
}

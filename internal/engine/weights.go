package engine

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/pd"
)

// Weights asks an engine which weights it serves as m. What it has no route for, or refuses to tell, stays
// unknown. After any other failure they are Unread. On SGLang the call goes through the scheduler, so do not poll it.
func (c Client) Weights(ctx context.Context, kind inference.Engine, m Model) pd.Weights {
	weights := pd.WeightsAt(m.Root)
	var err error
	switch kind {
	case inference.VLLM:
		var info struct {
			Version string `json:"weight_version"`
		}
		_, err = c.get(ctx, "/weight_info", &info) // Only an engine whose weights can be updated in place has this route.
		weights.Version = info.Version
	case inference.SGLang:
		var layout pd.Layout
		layout, err = c.sglangLayout(ctx)
		weights = layout.Weights
	case inference.LlamaCpp:
		weights, err = c.llamaCppWeights(ctx, m)
	default:
	}
	if ignoreRefusal(err) != nil {
		return pd.Weights{Unread: true}
	}
	return weights
}

// llamaCppWeights tells a file from another quantization under the same name by its size.
func (c Client) llamaCppWeights(ctx context.Context, m Model) (pd.Weights, error) {
	var props struct {
		Path string `json:"model_path"`
	}
	_, err := c.get(ctx, "/props", &props)
	weights := pd.WeightsAt(props.Path)
	var entry struct{ Meta struct{ Size int64 } }
	if json.Unmarshal(m.Entry, &entry) == nil && entry.Meta.Size > 0 {
		weights.Format = fmt.Sprint(entry.Meta.Size, " bytes")
	}
	return weights, err
}

// WeightsChanged reports whether an engine is seen to have other weights than it had. It is cheap enough for each health check.
func (c Client) WeightsChanged(ctx context.Context, kind inference.Engine, m Model, known pd.Weights) bool {
	switch {
	case kind == inference.SGLang && !known.Unread:
		before := sglangWeights{known.Source, known.Version}
		loaded := before
		_, err := c.get(ctx, "/model_info", &loaded)
		return err == nil && loaded != before
	case kind == inference.VLLM && !known.Unread && known.Version == "":
		return m.Root != known.Source
	default:
		weights := c.Weights(ctx, kind, m)
		return !weights.Unread && weights != known
	}
}

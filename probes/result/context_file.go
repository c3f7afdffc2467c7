package result

import (
	"cmp"

	"github.com/tidwall/gjson"
)

func (*Context) schema() string { return ContextSchema }

// matchesForeign accepts another tool's list of rows, either bare or as Encode writes it back, under "rows".
func (*Context) matchesForeign(file gjson.Result) bool {
	if !file.IsArray() && file.Get("schema").Str == "" {
		file = file.Get("rows")
	}
	return file.IsArray() && file.Get("0.model").Exists() && (file.Get("0.configured_len").Exists() || file.Get("0.max_context_1_user").Exists())
}

func (c *Context) decodeTarget(file gjson.Result) any {
	if file.IsArray() {
		return &c.Rows
	}
	return c
}

func (c *Context) afterDecode(file gjson.Result) error {
	rows := "/rows"
	if file.IsArray() {
		rows = ""
	}
	return cmp.Or(checkEach(rows, c.Rows, ContextRow.check), checkEach("/attempts", c.Attempts, Attempt.check))
}

func (r ContextRow) check(at string) error {
	return cmp.Or(
		checkWord(at+"/status", "status word", r.Status, ContextSuccess, ContextFail, ContextPartial, ContextBlocked, ContextDeferred),
		checkRange(at+"/tp", r.TensorParallel, maxGPUs),
		checkRange(at+"/max_seqs", r.MaxSeqs, maxRequests),
		checkRange(at+"/model_limit", r.ModelLimit, maxTokens),
		checkRange(at+"/configured_len", r.ConfiguredLen, maxTokens),
		checkRange(at+"/real_capacity", r.RealCapacity, maxFigure),
		checkRange(at+"/max_context_1_user", r.MaxContext, maxTokens),
		checkKnownRange(at+"/max_context_all_users", r.MaxContextAll, maxTokens),
	)
}

package result

import "github.com/tidwall/gjson"

func (*Load) schema() string { return LoadSchema }

func (*Load) resembles(gjson.Result) bool { return false }

func (*Load) finish(gjson.Result) error { return nil }

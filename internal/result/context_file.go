package result

import "github.com/tidwall/gjson"

func (*Context) schema() string { return ContextSchema }

func (*Context) resembles(gjson.Result) bool { return false }

func (*Context) finish(gjson.Result) error { return nil }

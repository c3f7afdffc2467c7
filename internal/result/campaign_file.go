package result

import "github.com/tidwall/gjson"

func (*Campaign) schema() string { return CampaignSchema }

func (*Campaign) resembles(gjson.Result) bool { return false }

func (*Campaign) finish(gjson.Result) error { return nil }

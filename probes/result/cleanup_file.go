package result

import "github.com/tidwall/gjson"

func (*Cleanup) schema() string { return CleanupSchema }

func (*Cleanup) matchesForeign(file gjson.Result) bool {
	return file.Get("activeScanned").Exists() && file.Get("cancelledCount").Exists()
}

func (*Cleanup) afterDecode(gjson.Result) error { return nil }

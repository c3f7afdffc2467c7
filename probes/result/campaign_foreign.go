package result

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// ForeignCampaign is what another tool's campaign records, in that tool's words and order.
type ForeignCampaign struct {
	Groups []Group // one for each object at the top of the file, and a nameless one for the other values there
	Arms   []ForeignArm

	original jsontext.Value
}

// Group is a named set of values.
type Group struct {
	Name   string
	Values []NamedValue
}

// NamedValue is a value as text, under its dotted path.
type NamedValue struct{ Name, Text string }

// ForeignArm is an entry of a list called "arms", or an object beside an engine's image.
type ForeignArm struct {
	Group
	Under  string // the group that holds it
	Status string // empty if it has none
}

func readForeignCampaign(file gjson.Result) *ForeignCampaign {
	f := &ForeignCampaign{original: jsontext.Value(file.Raw)}
	var topLevel Group
	for key, value := range file.ForEach {
		switch name := clip(key.Str); {
		case slices.Contains([]string{"schema", "campaign_id", "telemetry_boundary"}, name):
		case value.IsObject():
			group := Group{Name: name}
			isEngine := value.Get("image").Exists()
			for key, value := range value.ForEach {
				if value.IsObject() && isEngine && key.Str != "common" {
					f.addArm(name, key.Str, value)
				} else {
					f.add(&group, key.Str, value)
				}
			}
			f.Groups = append(f.Groups, group)
		default:
			f.add(&topLevel, name, value)
		}
	}
	f.Groups = append(f.Groups, topLevel)
	return f
}

func (f *ForeignCampaign) add(group *Group, name string, value gjson.Result) {
	if name != "arms" || !value.IsArray() || slices.ContainsFunc(value.Array(), isScalar) {
		group.addValue(name, value)
		return
	}
	for i, arm := range value.Array() {
		f.addArm(group.Name, fmt.Sprint("arm ", i+1), arm)
	}
}

func (f *ForeignCampaign) addArm(under, name string, object gjson.Result) {
	arm := ForeignArm{Name: name, Under: under}
	for key, value := range object.ForEach {
		switch {
		case key.Str == "name" && value.Str != "":
			arm.Name = value.Str
		case key.Str == "status" && value.Str != "":
			arm.Status = value.Str
		default:
			arm.addValue(key.Str, value)
		}
	}
	f.Arms = append(f.Arms, arm)
}

// addValue adds a value, flattened to one entry for each dotted path.
func (g *Group) addValue(path string, value gjson.Result) {
	path = clip(path)
	if value.IsObject() {
		for key, value := range value.ForEach {
			g.addValue(path+"."+key.Str, value)
		}
		return
	}
	var texts []string
	for i, item := range value.Array() { // which makes a list of a single value
		if isScalar(item) {
			texts = append(texts, cmp.Or(item.Str, item.Raw))
		} else {
			g.addValue(fmt.Sprint(path, ".", i+1), item)
		}
	}
	if len(texts) > 0 {
		g.Values = append(g.Values, NamedValue{path, strings.Join(texts, "; ")})
	}
}

func isScalar(value gjson.Result) bool { return value.Type != gjson.JSON }

// clip shortens a name, since the path of every value below it repeats it.
func clip(name string) string { return fmt.Sprintf("%.200s", name) }

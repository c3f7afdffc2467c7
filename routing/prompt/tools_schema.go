package prompt

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

// typeSpellings has, for each of JSON Schema's types, the names from other languages that SGLang takes for it.
var typeSpellings = map[string]*regexp.Regexp{
	"null":    regexp.MustCompile(`^null$`),
	"boolean": regexp.MustCompile(`^bool(ean)?$`),
	"string":  regexp.MustCompile(`^(str(ing)?|text|(var)?(char|binary)|enum|uuid|date|(date)?time|timestamp|blob|byte[as])$`),
	"integer": regexp.MustCompile(`^(integer|(big|small|tiny)int|(u?int|long|short|unsigned)` + typeSuffix + `)$`),
	"number":  regexp.MustCompile(`^(number|double|decimal|real|numeric|(num|float)` + typeSuffix + `)$`),
	"array":   regexp.MustCompile(`^(arr(ay)?|tuple|set|list` + typeSuffix + `)$`),
	"object":  regexp.MustCompile(`^(object|map|dict` + typeSuffix + `)$`),
}

const typeSuffix = `([\d[< \t].*)?` // as in int32 and list[str]

// normalizeSchema changes a tool's parameters in place, as SGLang 1.0 does before a template sees them.
func normalizeSchema(root jinja.Value) (err error) {
	walkSchema(root, func(schema jinja.Value) {
		switch types := get(schema, "type"); {
		case types.IsString():
			schema.AsDict().Set("type", standardType(types))
		case types.IsList():
			var distinct []jinja.Value
			for _, name := range items(types) {
				// A list with more names than there are types is refused by the engine.
				if name = standardType(name); len(distinct) <= len(typeSpellings) && !slices.ContainsFunc(distinct, name.Equals) {
					distinct = append(distinct, name)
				}
			}
			schema.AsDict().Set("type", jinja.NewList(distinct))
		}
		for _, key := range []string{"$defs", "definitions"} {
			if strings.HasPrefix(getString(schema, "$ref"), "#/"+key+"/") && root.IsDict() && !root.AsDict().Has(key) {
				err = unsupported("SGLang would move the definitions of a tool's schema")
			}
		}
	})
	return err
}

func standardType(name jinja.Value) jinja.Value {
	if !name.IsString() || typeSpellings[name.AsString()] != nil {
		return name
	}
	base, _, _ := strings.Cut(name.AsString(), "(")
	base = strings.ToLower(strings.TrimSpace(base))
	for standard, spellings := range typeSpellings {
		if spellings.MatchString(base) {
			return jinja.NewString(standard)
		}
	}
	return name
}

// walkSchema visits a schema and those within it, but not data such as a default.
func walkSchema(schema jinja.Value, visit func(jinja.Value)) {
	for _, item := range items(schema) {
		walkSchema(item, visit)
	}
	if !schema.IsDict() {
		return
	}
	visit(schema)
	for key, member := range schema.AsDict().Data {
		switch key {
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			if member.IsDict() {
				for _, named := range member.AsDict().Data {
					walkSchema(named, visit)
				}
			}
		case "anyOf", "oneOf", "allOf", "not", "if", "then", "else", "items", "prefixItems", "contains",
			"additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties":
			walkSchema(member, visit)
		}
	}
}

package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/policy/inputschema"
)

// shape is what is known of a value before a gate runs. A nil shape is unknown,
// and the zero shape is a scalar, which has no members.
type shape struct {
	// member returns the shapes under a key, or says why there can be none.
	member func(key string) (shapes, string)
	// each returns the shapes of all members.
	each func() shapes
	// fixed reports that the keys are the same in every audit, so that not
	// even object.get has reason to ask for another.
	fixed bool
}

// shapes are the alternatives that a value may be. With none it is unknown.
type shapes []*shape

// or keeps track of an unknown side, since one makes every key possible.
func (s shapes) or(other shapes) shapes {
	if len(other) == 0 {
		other = shapes{nil}
	}
	s = slices.Clip(s)
	for _, alternative := range other {
		if len(s) > 64 || !slices.Contains(s, alternative) {
			s = append(s, alternative)
		}
	}
	return s
}

func (s shapes) each() shapes {
	var all shapes
	for _, one := range s {
		if one == nil {
			all = all.or(nil)
		} else if one.each != nil {
			all = all.or(one.each())
		}
	}
	return all
}

// member fails only if no alternative has the key.
func (s shapes) member(key string) (shapes, string) {
	var all shapes
	var why string
	for _, one := range s {
		switch {
		case one == nil:
			all = all.or(nil)
		case one.member == nil:
			why = fmt.Sprintf("this value has no fields, so it has no %q", key)
		default:
			found, missing := one.member(key)
			if missing == "" {
				all = all.or(found)
			} else {
				why = missing
			}
		}
	}
	if len(all) > 0 {
		return all, ""
	}
	return nil, why
}

// collection is a set, an array or a map with any keys.
func collection(elem shapes) *shape {
	return &shape{member: func(string) (shapes, string) { return elem, "" }, each: func() shapes { return elem }}
}

// list has members but no keys. what starts the complaint about one, and item names a member in its advice.
func list(elem *shape, what, item string) *shape {
	s := collection(shapes{elem})
	s.member = func(key string) (shapes, string) {
		return nil, fmt.Sprintf("%s, so it has no %q; go through it with `some %s in`", what, key, item)
	}
	return s
}

// record has exactly the given keys. missing starts the complaint about another.
func record(keys []string, missing string, of func(key string) shapes) *shape {
	return &shape{
		member: func(key string) (shapes, string) {
			if slices.Contains(keys, key) {
				return of(key), ""
			}
			return nil, fmt.Sprintf("%s %q%s", missing, key, didYouMean(key, keys))
		},
		each: func() (all shapes) {
			for _, key := range keys {
				all = all.or(of(key))
			}
			return all
		},
	}
}

func shapeOfType(t *inputschema.Type, path string) *shape {
	switch t.Kind {
	case inputschema.Any:
		return nil
	case inputschema.Map:
		return collection(shapes{shapeOfType(t.Elem, path+"[_]")})
	case inputschema.Array:
		return list(shapeOfType(t.Elem, path+"[_]"), path+" is a list", "x")
	case inputschema.Object:
		fields := map[string]*shape{}
		for _, f := range t.Fields {
			fields[f.Name] = shapeOfType(f.Type, path+"."+f.Name)
		}
		s := record(slices.Sorted(maps.Keys(fields)), path+" has no field", func(key string) shapes { return shapes{fields[key]} })
		s.fixed = true
		return s
	}
	return &shape{}
}

// shapeOfData checks names down to the first list, whose items may differ.
func shapeOfData(value any, path string) *shape {
	object, ok := value.(map[string]any)
	if !ok || len(object) == 0 && path != "data" {
		return nil
	}
	s := record(slices.Sorted(maps.Keys(object)), path+" has no rule or value", func(key string) shapes {
		return shapes{shapeOfData(object[key], path+"."+key)}
	})
	s.each = func() shapes { return nil }
	return s
}

// inputShape narrows the input's type by what the config and the gate declare.
// rows, once they are known, name each query's columns.
func inputShape(cfg *config.Config, g *gate, queries []string, rows Rows) *shape {
	whole := shapeOfType(inputschema.Input(), "input")
	field := whole.member
	entry := func(name string) shapes {
		found, _ := field(name)
		return found.each()
	}
	narrowed := map[string]*shape{
		"params": record(slices.Sorted(maps.Keys(g.params)), "the gate's metadata declares no parameter", func(string) shapes { return nil }),
		"queries": record(slices.Sorted(maps.Keys(g.queries)), "the gate's metadata declares no query", func(name string) shapes {
			var row *shape
			if found := rows[g.queries[name].Name]; len(found) > 0 {
				row = record(slices.Sorted(maps.Keys(found[0])), "the query "+name+" has no column", func(string) shapes { return nil })
			}
			return shapes{list(row, "the query "+name+" gives a list of rows", "row")}
		}),
	}
	narrowed["queries"].fixed, narrowed["params"].fixed = true, true
	// Without tables there is no config, and a policy is being checked on its own.
	if len(cfg.Tables) > 0 {
		narrowed["kpis"] = record(cfg.KPINames(), "the config has no KPI", func(string) shapes { return entry("kpis") })
		narrowed["kpis"].each = func() shapes { return entry("kpis") }
		narrowed["tables"] = collection(entry("tables"))
		narrowed["tables"].member = func(name string) (shapes, string) {
			if knownTable(cfg, queries, name) {
				return entry("tables"), ""
			}
			return nil, fmt.Sprintf("the config governs no table %q%s", name, didYouMean(name, cfg.Governed()))
		}
	}
	whole.member = func(key string) (shapes, string) {
		if s, ok := narrowed[key]; ok {
			return shapes{s}, ""
		}
		return field(key)
	}
	return whole
}

// knownTable reports a table that is governed, or that some SQL may read.
func knownTable(cfg *config.Config, queries []string, name string) bool {
	if _, governed := cfg.Table(name); governed {
		return true
	}
	texts := slices.Clone(queries)
	for _, k := range cfg.KPIs {
		texts = append(texts, k.Table, k.From)
	}
	for _, t := range cfg.Tables {
		for _, e := range t.Expect {
			if e.References != nil {
				texts = append(texts, e.References.Table)
			}
		}
	}
	return strings.Contains(name, ".") && slices.ContainsFunc(texts, func(sql string) bool {
		words := strings.FieldsFunc(strings.ReplaceAll(sql, `"`, ""), func(r rune) bool { return strings.ContainsRune(" \t\n,();", r) })
		return slices.ContainsFunc(words, func(word string) bool { return word == name || strings.HasSuffix(word, "."+name) })
	})
}

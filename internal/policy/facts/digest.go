package facts

import (
	"maps"
	"reflect"
	"strings"
)

// DigestVersion is the version of the encoding of [Input.Measured]. Raise it with
// any change that gives the same facts another encoding, so that a signature which
// no longer matches is put down to the upgrade.
const DigestVersion = 2

// Measured returns what the audit's digest holds of the facts, to be written as JSON:
// those that come from the rows and the schemas, and are the same on every machine.
//
// Facts go by their names in the input, and empty ones are left out, so neither a
// Go name nor a new field bears on it. Every fact of a KPI or a gate is in, but for
// places, samples and ages, and the fields whose tag `nodigest` gives a reason: `text`
// for what is only there to be read, `clock` for what may change with time alone, and
// `ledger` for what may change with a publish on another table.
func (in *Input) Measured() map[string]any {
	rows := map[string]any{}
	for name, t := range in.Tables {
		if t.Changed {
			rows[name] = map[string]int64{"added": t.RowsAdded, "removed": t.RowsRemoved}
		}
	}
	return map[string]any{
		"version": DigestVersion, "action": in.Action, "rows": rows,
		"kpis": encode(reflect.ValueOf(in.KPIs)), "gates": encode(reflect.ValueOf(in.Gates)),
	}
}

// encode returns a fact as maps, lists and scalars.
func encode(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		return encode(v.Elem())
	case reflect.Slice:
		items := []any{}
		for _, item := range v.Seq2() {
			items = append(items, encode(item))
		}
		return items
	case reflect.Map:
		items := map[string]any{}
		for key, item := range v.Seq2() {
			items[key.String()] = encode(item)
		}
		return items
	case reflect.Struct:
		return encodeFields(v)
	default:
		return v.Interface()
	}
}

func encodeFields(v reflect.Value) map[string]any {
	fields := map[string]any{}
	for f, member := range v.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "-", f.Tag.Get("nodigest") != "", member.IsZero(), isLeftOut(member.Interface()):
		case f.Anonymous:
			maps.Copy(fields, encodeFields(member))
		default:
			// A pointer to nothing but zeros stays, since it differs from null.
			if fact := encode(member); member.Kind() == reflect.Pointer || !isEmpty(fact) {
				fields[name] = fact
			}
		}
	}
	return fields
}

func isLeftOut(fact any) bool {
	switch fact := fact.(type) {
	case Place, *Sample:
		return true
	case *Bound:
		return fact.IsAge
	default:
		return false
	}
}

func isEmpty(encoded any) bool {
	v := reflect.ValueOf(encoded)
	return (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

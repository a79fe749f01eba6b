package reader

import (
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
)

// KeyOf returns the fields of a table's key, or nil. A namespace's key need
// not fit each of its tables, and the change may take away a column that the table had before.
func KeyOf(cfg *config.Config, t *lake.TableChange, before *iceberg.Schema) (key []mask.Field, _ error) {
	rules, _ := cfg.Table(t.Name)
	for _, name := range rules.Key {
		f, err := mask.NamedValue(t.Name, t.Head.Schema, name)
		if err == nil {
			key = append(key, f)
			continue
		}
		_, has := mask.Find(t.Head.Schema, name)
		_, had := mask.Find(before, name)
		lost := had && !has && (t.HasBranch || t.Changed())
		if lost || len(cfg.Tables[t.Name].Key) == 0 {
			return nil, nil
		}
		return nil, fmt.Errorf("%s: key: %w", rules.Place, err)
	}
	return key, nil
}

func (r *Reader) keyOf(t *measure.Table) ([]mask.Field, error) {
	return KeyOf(r.opener.Config, t.TableChange, r.Before[t.Name])
}

// valueNamed finds a column, or a field inside structs, by its dotted name in any case.
func valueNamed(schema *iceberg.Schema, name string) (mask.Field, bool) {
	f, err := mask.NamedValue("", schema, name)
	return f, err == nil
}

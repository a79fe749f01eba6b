package scan

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/sql"
)

// prepareParser plans the calls behind ParseQuery and PrintQuery once. An audit makes
// hundreds, and planning is most of the cost of each.
func (db *DB) prepareParser(ctx context.Context) (err error) {
	if db.serialize, err = db.sql.PrepareContext(ctx, "SELECT CAST(json_serialize_sql(CAST(? AS VARCHAR)) AS VARCHAR)"); err != nil {
		return err
	}
	db.deserialize, err = db.sql.PrepareContext(ctx, "SELECT json_deserialize_sql(CAST(? AS VARCHAR))")
	return err
}

// ParseQuery implements sql.Parser.
func (db *DB) ParseQuery(ctx context.Context, text string) (sql.Query, error) {
	tree, ok := db.trees.Load(text)
	if !ok {
		var err error
		tree, err = db.parse(ctx, text)
		if errors.Is(err, errLongName) {
			tree, err = db.parseLongNames(ctx, text)
		}
		if err != nil {
			return nil, err
		}
		db.trees.Store(text, tree)
	}
	return sql.Clone(tree.(sql.Query)), nil
}

func (db *DB) parse(ctx context.Context, text string) (sql.Query, error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("the SQL holds a NUL byte")
	}
	var serialized []byte
	if err := db.serialize.QueryRowContext(ctx, text).Scan(&serialized); err != nil {
		return nil, db.fail(ctx, err, false)
	}
	var parsed struct {
		Failed     bool   `json:"error"`
		ErrorType  string `json:"error_type"`
		Message    string `json:"error_message"`
		Statements []struct{ Node any }
	}
	decoder := json.NewDecoder(bytes.NewReader(serialized))
	decoder.UseNumber()
	switch err := decoder.Decode(&parsed); {
	case err != nil:
		return nil, fmt.Errorf("read DuckDB's syntax tree: %w", err)
	case parsed.Message == longNameMessage:
		return nil, errLongName
	case parsed.ErrorType == "parser":
		return nil, errors.New("SQL " + parsed.Message)
	case parsed.Failed:
		return nil, errors.New("only a SELECT statement is allowed")
	case len(parsed.Statements) != 1:
		return nil, fmt.Errorf("expected one SQL statement, found %d", len(parsed.Statements))
	}
	query, err := sql.FromJSON[sql.Query](parsed.Statements[0].Node)
	if err != nil {
		return nil, err
	}
	for n := range sql.All[sql.Expr](query) {
		switch call := n.(type) {
		case *sql.FunctionCall:
			call.Name = strings.ToLower(call.Name)
			unchain(call)
		case *sql.WindowCall:
			call.Name = strings.ToLower(call.Name)
		}
	}
	return query, nil
}

// unchain turns `price.sum()` into `sum(price)`. The parser takes `price` for a
// schema, and only DuckDB's binder would find that it is the first argument.
func unchain(call *sql.FunctionCall) {
	if call.Schema == "" || call.Schema == "main" && call.Catalog == "" {
		return
	}
	column := sql.Column(call.Schema)
	if call.Catalog != "" {
		column = sql.Column(call.Catalog, call.Schema)
	}
	call.Args = append([]sql.Expr{column}, call.Args...)
	call.Catalog, call.Schema = "", ""
	if call.Name == "count_star" {
		call.Name = "count"
	}
}

// PrintQuery implements sql.Parser.
func (db *DB) PrintQuery(ctx context.Context, query sql.Query) (text string, err error) {
	err = db.deserialize.QueryRowContext(ctx, `{"statements":[{"node":`+sql.Encode(query)+`}]}`).Scan(&text)
	return text, db.fail(ctx, err, false)
}

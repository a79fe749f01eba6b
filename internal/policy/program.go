package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/wapgate/wapgate/internal/policy/inputschema"
)

// program is a compiled source. The built-in gates and the user's are two
// programs, so that no user's file can redefine a rule that a built-in gate reads.
type program struct {
	*source
	compiler *ast.Compiler
	store    storage.Store
	gates    map[string]*gate
}

// v0Symptom is in OPA's error for a rule in Rego's old syntax.
const v0Symptom = "keyword is required"

func v0Advice(file string) string {
	return "convert it with `opa fmt --write --v0-v1 " + file + "`, " +
		"or by hand: `deny[msg] { ... }` becomes `deny contains msg if { ... }`"
}

func parse(files map[string]string) (map[string]*ast.Module, error) {
	modules := map[string]*ast.Module{}
	options := ast.ParserOptions{ProcessAnnotation: true, RegoVersion: ast.RegoV1, Capabilities: capabilities()}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(files)) {
		module, err := ast.ParseModuleWithOpts(name, files[name], options)
		if err == nil {
			modules[name] = module
			continue
		}
		list, _ := errors.AsType[ast.Errors](err)
		if _, v0 := ast.ParseModuleWithOpts(name, files[name], ast.ParserOptions{RegoVersion: ast.RegoV0}); v0 == nil &&
			len(list) > 0 && strings.Contains(list[0].Message, v0Symptom) {
			err = at(list[0].Location, "this is Rego's old v0 syntax; %s", v0Advice(name))
		} else if err = plainly(err); !strings.HasPrefix(err.Error(), name) {
			err = fmt.Errorf("%s:1: %w", name, err)
		}
		errs = append(errs, err)
	}
	return modules, errors.Join(errs...)
}

func newCompiler() *ast.Compiler {
	return ast.NewCompiler().WithCapabilities(capabilities()).WithStrict(true).WithEnablePrintStatements(true)
}

// compile parses and compiles a source, and finds its gates. typed adds OPA's
// check against the input's JSON Schema, which tests do for the built-in gates.
func compile(src *source, typed bool) (*program, error) {
	modules, err := parse(src.modules)
	if err != nil {
		return nil, err
	}
	p := &program{source: src, compiler: newCompiler(), store: inmem.NewFromObject(src.data)}
	if typed && len(modules) > 0 {
		schemas := ast.NewSchemaSet()
		schemas.Put(ast.SchemaRootRef, inputschema.Input().JSONSchema())
		p.compiler.WithSchemas(schemas)
	}
	// The store is in memory, so nothing here waits or fails.
	ctx := context.Background()
	txn := storage.NewTransactionOrDie(ctx, p.store)
	defer p.store.Abort(ctx, txn)
	p.compiler.WithPathConflictsCheck(storage.NonEmpty(ctx, p.store, txn))
	p.compiler.Compile(modules)
	if p.compiler.Failed() {
		return nil, plainly(p.compiler.Errors)
	}
	p.gates, err = findGates(p.compiler)
	return p, err
}

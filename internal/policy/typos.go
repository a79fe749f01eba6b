package policy

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// typos finds references that can never have a value: in Rego they make a rule
// silently not fire. OPA's type checker stops at maps and at function
// arguments, and most of the input lies behind one or the other, so this
// follows shapes through a compiled gate, from its sets down.
type typos struct {
	compiler    *ast.Compiler
	input, data *shape
	values      map[*ast.Rule]shapes
	// A function may be given several shapes, so a key is wrong only if it never fits.
	wrong map[use]string
	fits  map[use]bool
}

// use is one key of one reference.
type use struct {
	file     string
	row, col int
	key      string
}

type bindings map[ast.Var]shapes

func findTypos(p *program, g *gate, input *shape) error {
	t := &typos{
		compiler: p.compiler, input: input, data: shapeOfData(p.data, "data"),
		values: map[*ast.Rule]shapes{}, wrong: map[use]string{}, fits: map[use]bool{},
	}
	for _, r := range g.rules {
		t.rule(r, nil)
	}
	var errs []error
	for _, u := range slices.SortedFunc(maps.Keys(t.wrong), func(a, b use) int {
		return cmp.Or(cmp.Compare(a.file, b.file), a.row-b.row, a.col-b.col, cmp.Compare(a.key, b.key))
	}) {
		if !t.fits[u] {
			errs = append(errs, at(&ast.Location{File: u.file, Row: u.row}, "%s", t.wrong[u]))
		}
	}
	return errors.Join(errs...)
}

// rule returns the shapes of a rule's value, or of a function's for args.
// Rego has no recursion, so this ends.
func (t *typos) rule(r *ast.Rule, args []shapes) shapes {
	if value, done := t.values[r]; done && len(args) == 0 {
		return value
	}
	var value shapes
	for branch := r; branch != nil; branch = branch.Else {
		vars := bindings{}
		for i, arg := range branch.Head.Args {
			if v, ok := arg.Value.(ast.Var); ok && i < len(args) {
				vars[v] = args[i]
			}
		}
		t.body(branch.Body, vars)
		if branch.Head.RuleKind() == ast.MultiValue {
			value = value.or(shapes{collection(t.term(branch.Head.Key, vars))})
		} else {
			value = value.or(t.term(branch.Head.Value, vars))
		}
	}
	t.values[r] = value
	return value
}

// body relies on the compiler's ordering, which binds a variable before it is read.
func (t *typos) body(body ast.Body, vars bindings) {
	for _, expr := range body {
		if len(expr.With) > 0 {
			continue // the input or the data may be anything
		}
		switch terms := expr.Terms.(type) {
		case *ast.Term:
			t.term(terms, vars)
		case []*ast.Term:
			t.call(expr.Operator(), terms[1:], vars)
		case *ast.Every:
			bind(vars, terms.Value, t.term(terms.Domain, vars).each())
			t.body(terms.Body, vars)
		default:
			ast.WalkBodies(terms, func(inner ast.Body) bool {
				t.body(inner, vars)
				return true
			})
		}
	}
}

func bind(vars bindings, term *ast.Term, value shapes) {
	if v, ok := term.Value.(ast.Var); ok {
		if _, bound := vars[v]; !bound {
			vars[v] = value
		}
	}
}

func (t *typos) call(operator ast.Ref, operands []*ast.Term, vars bindings) {
	args := make([]shapes, len(operands))
	for i, operand := range operands {
		args[i] = t.term(operand, vars)
	}
	var result shapes
	switch operator.String() {
	case ast.Equality.Name:
		bind(vars, operands[0], args[1])
		bind(vars, operands[1], args[0])
		return
	case ast.Sort.Name, ast.ArraySlice.Name, ast.ArrayReverse.Name:
		result = shapes{collection(args[0].each())}
	case ast.ObjectGet.Name:
		if key, ok := operands[1].Value.(ast.String); ok {
			if slices.ContainsFunc(args[0], func(s *shape) bool { return s != nil && s.fixed }) {
				t.member(args[0], operands[1], operands[1].Location)
			}
			if found, missing := args[0].member(string(key)); missing == "" {
				result = shapes{}.or(found).or(args[2])
			}
		}
	default:
		for _, r := range t.compiler.GetRulesExact(operator) {
			result = result.or(t.rule(r, args))
		}
	}
	if len(operands) > 0 && len(operands) > t.compiler.GetArity(operator) {
		bind(vars, operands[len(operands)-1], result)
	}
}

func (t *typos) term(term *ast.Term, vars bindings) shapes {
	if term == nil {
		return nil
	}
	var members shapes
	add := func(member *ast.Term) { members = members.or(t.term(member, vars)) }
	switch v := term.Value.(type) {
	case ast.Var:
		return vars[v]
	case ast.Ref:
		return t.ref(v, term.Location, vars)
	case ast.Object:
		return t.object(v, vars)
	case *ast.Array:
		v.Foreach(add)
	case ast.Set:
		v.Foreach(add)
	case *ast.ArrayComprehension:
		t.body(v.Body, vars)
		add(v.Term)
	case *ast.SetComprehension:
		t.body(v.Body, vars)
		add(v.Term)
	case *ast.ObjectComprehension:
		t.body(v.Body, vars)
		add(v.Value)
	default:
		return nil
	}
	return shapes{collection(members)}
}

// object passes on its members' shapes. Its own keys are the policy's business.
func (t *typos) object(literal ast.Object, vars bindings) shapes {
	var all shapes
	byKey := map[string]shapes{}
	literal.Foreach(func(key, member *ast.Term) {
		t.term(key, vars)
		value := t.term(member, vars)
		all = all.or(value)
		if name, ok := key.Value.(ast.String); ok {
			byKey[string(name)] = value
		}
	})
	s := collection(all)
	s.member = func(key string) (shapes, string) { return byKey[key], "" }
	return shapes{s}
}

func (t *typos) ref(ref ast.Ref, loc *ast.Location, vars bindings) shapes {
	var value shapes
	rest := ref[1:]
	switch {
	case ref[0].Equal(ast.InputRootDocument):
		value = shapes{t.input}
	case ref[0].Equal(ast.DefaultRootDocument):
		value, rest = t.document(ref, loc)
	default:
		value = t.term(ref[0], vars)
	}
	for _, key := range rest {
		value = t.member(value, key, loc)
	}
	return value
}

// document resolves the start of a reference into data, and returns the rest.
func (t *typos) document(ref ast.Ref, loc *ast.Location) (shapes, ast.Ref) {
	var value shapes
	depth := 0
	for _, r := range t.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{}) {
		found, path := t.rule(r, nil), r.Module.Package.Path.Extend(r.Head.Ref())
		if !path.IsGround() || !ref.HasPrefix(path) || depth != 0 && depth != len(path) {
			found = nil
		}
		value, depth = value.or(found), min(len(path), len(ref))
	}
	if len(value) > 0 {
		return value, ref[depth:]
	}
	// Where a package is named rightly, blame the rule and not the first key.
	for n := len(ref.GroundPrefix()) - 1; n > 1; n-- {
		siblings := t.compiler.GetRulesWithPrefix(ref[:n])
		if len(siblings) == 0 || holdsRef(t.data, ref[1:n+1]) {
			continue
		}
		var names []string
		for _, r := range siblings {
			if path := r.Module.Package.Path.Extend(r.Head.Ref()); len(path) > n {
				if name, ok := path[n].Value.(ast.String); ok {
					names = append(names, string(name))
				}
			}
		}
		t.member(shapes{record(names, ref[:n].String()+" has no rule or value", func(string) shapes { return nil })}, ref[n], loc)
		return nil, nil
	}
	return shapes{t.data}, ref[1:]
}

func holdsRef(data *shape, path ast.Ref) bool {
	value := shapes{data}
	for _, key := range path {
		name, _ := key.Value.(ast.String)
		var missing string
		if value, missing = value.member(string(name)); missing != "" {
			return false
		}
	}
	return true
}

func (t *typos) member(value shapes, key *ast.Term, loc *ast.Location) shapes {
	name, ok := key.Value.(ast.String)
	if !ok {
		return value.each()
	}
	found, missing := value.member(string(name))
	loc = cmp.Or(key.Location, loc)
	if loc != nil {
		u := use{loc.File, loc.Row, loc.Col, string(name)}
		if missing == "" {
			t.fits[u] = true
		} else {
			t.wrong[u] = missing
		}
	}
	return found
}

package sql

import "strings"

// Function is what is known of one of DuckDB's functions. The zero Function is any
// other: a scalar that reveals its arguments and has no form in Spark.
type Function struct {
	Kind    Kind
	Meaning Meaning
	Secrecy Secrecy
	Clock   Clock
	Spark   SparkForm
	// Merges marks an aggregate that package measure puts together from its states over
	// parts of the rows, by the rule for its Meaning or its name. The others are followed, or computed over whole tables.
	Merges bool
	// OrderSensitive marks an aggregate that the order of its rows can move: by
	// rounding, or by the tie that it picks.
	OrderSensitive bool
	// ZeroOverNoRows marks an aggregate that counts. The others are taken as null over no rows.
	ZeroOverNoRows bool
	// PicksOne marks an aggregate or a window that gives one of its values, or near enough.
	PicksOne bool
	// NearItsArgument marks a scalar whose value is, near enough, one of its arguments.
	NearItsArgument bool
	TakesLambda     bool
	// Keyword marks a function that is called without brackets.
	Keyword bool
	// Generates marks a table function whose rows come from its arguments alone.
	// AllowedInFrom marks those that a user's SQL may call.
	Generates, AllowedInFrom bool
	// Forbidden marks what could reach past the masks, and Volatile what differs between two audits.
	Forbidden, Volatile bool
}

// Kind says over how many rows a function works.
type Kind int

// An Aggregate may be called with OVER, and a Window must be.
const (
	Scalar Kind = iota
	Aggregate
	Window
)

// Meaning says what a function computes, whichever way it is spelled.
type Meaning int

// The meanings that some analysis tells apart.
const (
	Sum Meaning = iota + 1
	Count
	CountIf
	Mean
	Least
	Greatest
	GeometricMean
	WeightedMean
	Median
	Quantile
	GathersList
	Add
	Subtract
	Multiply
	Divide
	Power
	Logarithm
	Round
	MakesList
	GivesItem
	TransformsList
	AggregatesList
	Unnests
	MakesStruct
	GivesField
)

// Secrecy says what a function's result tells of a restricted cell that it is given.
type Secrecy int

const (
	// Reveals marks a function that may give the cell away, or answer a question about it.
	Reveals Secrecy = iota
	// Hides marks an aggregate whose result may be shown.
	Hides
	// HidesNumbers is Hides for numbers, and Reveals for anything else.
	HidesNumbers
	// HandsOn marks a scalar that only computes with the cell. Its result is as restricted.
	HandsOn
	// HandsOnNumbers is HandsOn for numbers.
	HandsOnNumbers
	// HandsOnAlone is HandsOn when there is no other argument.
	HandsOnAlone
	// HandsOnBesideZero is HandsOn when the other argument is 0, as in a guard against division by zero.
	HandsOnBesideZero
)

// Clock says what a function reads of the current time, which an audit fixes.
type Clock int

// ClockAgo and ClockAge read the clock only when they have one argument.
const (
	NoClock Clock = iota
	ClockInstant
	ClockDate
	ClockTimestamp
	ClockTime
	ClockAgo
	ClockAge
)

// SparkForm is how Spark computes what DuckDB does. The zero SparkForm means that it can't.
type SparkForm struct {
	// Template has one %s for each argument.
	Template string
	// ArgType is the type that the arguments are first converted to, if any. A TIMESTAMP is the time on the wall clock.
	ArgType string
	// InCode marks a function that the translator has code for.
	InCode bool
}

// Takes reports whether there is a template for so many arguments.
func (f SparkForm) Takes(args int) bool {
	return f.Template != "" && strings.Count(f.Template, "%s") == args
}

// Functions holds what is known of each function, by its name in lower case.
var Functions = func() map[string]Function {
	byName := map[string]Function{}
	for names, f := range functionTable {
		for name := range strings.FieldsSeq(names) {
			byName[name] = f
		}
	}
	return byName
}()

// Function returns what is known of the function that c calls.
func (c *FunctionCall) Function() Function { return Functions[c.Name] }

// AsAggregate returns n if it calls an aggregate function, with no OVER. Otherwise it returns nil.
func AsAggregate(n Node) *FunctionCall {
	if call, ok := n.(*FunctionCall); ok && call.Function().Kind == Aggregate {
		return call
	}
	return nil
}

// IsAggregate reports whether n calls an aggregate function, with no OVER.
func IsAggregate(n Node) bool { return AsAggregate(n) != nil }

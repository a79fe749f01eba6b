package facts

// ABAC holds the facts of the abac gate.
type ABAC struct{}

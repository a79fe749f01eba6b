package facts

// Expectations holds the facts of the expectations gate.
type Expectations struct{}

package facts

// HITL holds the facts of the hitl gate.
type HITL struct{}

package facts

// Ratio holds the facts of the ratio gate.
type Ratio struct{}

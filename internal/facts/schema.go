package facts

// Schema holds the facts of the schema gate.
type Schema struct{}

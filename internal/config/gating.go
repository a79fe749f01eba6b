package config

// Gating holds the keys that add and tune gates.
type Gating struct{}

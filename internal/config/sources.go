package config

// Sources holds the keys that take definitions from Cube and dbt.
type Sources struct{}

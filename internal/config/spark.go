package config

// Spark says how to reach the cluster that `--engine spark` uses.
type Spark struct {
	// Remote is a Spark Connect URL.
	Remote string `yaml:"remote"`
	// Catalog is the name that the cluster gives the catalog.
	Catalog string `yaml:"catalog"`
}

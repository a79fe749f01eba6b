package config

// Spark says how to reach the cluster that `--engine spark` uses.
type Spark struct {
	// Remote is a Spark Connect URL.
	Remote string `yaml:"remote"`
	// Catalog is the name that the cluster gives the catalog. The default is the session's current one.
	Catalog string `yaml:"catalog"`
	// Conf holds settings for the session, such as those of a catalog that the cluster lacks.
	Conf map[string]string `yaml:"conf"`
}

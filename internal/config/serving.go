package config

// Serving holds the keys of the server and of notifications.
type Serving struct{}

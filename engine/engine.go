// Package engine is wapgate's Go API. The command line, the server and MCP are
// thin doors onto it.
package engine

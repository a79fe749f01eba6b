// Package store keeps wapgate's state, as small objects in a folder or a bucket.
//
// It links no cloud driver: a program that wants one imports it from
// gocloud.dev/blob.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"
)

var (
	// ErrNotFound is returned by Get for a key that holds nothing.
	ErrNotFound = errors.New("not found")
	// ErrExists is returned by Create for a key that is taken.
	ErrExists = errors.New("already exists")
)

// Store holds objects under slash-separated keys. It is safe for many
// goroutines and processes, and a reader never sees half an object.
type Store interface {
	// Get returns an object, or ErrNotFound.
	Get(ctx context.Context, key string) ([]byte, error)
	// Put writes an object, replacing any that is there.
	Put(ctx context.Context, key string, data []byte) error
	// Create writes an object only if there is none: of many racing calls one
	// wins, and the rest get ErrExists. A request that was resent can lose to
	// itself, so a caller that cares reads the object to learn who won.
	Create(ctx context.Context, key string, data []byte) error
	// List returns the keys that start with prefix, at any depth, sorted. It
	// leaves out files whose names start with a dot.
	List(ctx context.Context, prefix string) ([]string, error)
	// Folders returns the folders directly in a folder, sorted. Each is a prefix for
	// List and ends in a slash, as the argument does.
	Folders(ctx context.Context, folder string) ([]string, error)
	// Delete removes an object. One that is absent is no error.
	Delete(ctx context.Context, key string) error
	// Close releases the store's connections.
	Close() error
}

// Open returns the store at a folder's path, or at a URL such as
// s3://bucket/prefix?region=eu-west-1. Opening and reading create nothing.
func Open(ctx context.Context, location string) (Store, error) {
	if location == "" {
		return nil, errors.New("the state has no location: set `state` to a folder or an object-store URL")
	}
	if dir, ok := Folder(location); ok {
		return folder(dir), nil
	}
	return openBucket(ctx, location)
}

// Folder returns the path that a location names, if it is on this machine.
func Folder(location string) (dir string, ok bool) {
	if strings.HasPrefix(location, "file:") {
		if u, err := url.Parse(location); err == nil && u.Path != "" && (u.Host == "" || u.Host == "localhost") {
			return u.Path, true
		}
		return "", false
	}
	return location, !strings.Contains(location, "://")
}

// hidden reports a file that holds no object: a write in progress, an editor's
// lock, or the ._NAME.json that macOS puts beside a file when it copies or packs it.
func hidden(key string) bool { return strings.HasPrefix(path.Base(key), ".") }

// checkKey keeps every store to the keys that are safe in a folder.
func checkKey(key string) error {
	if !fs.ValidPath(key) || key == "." || strings.Contains(key, `\`) || strings.Contains("/"+key, "/"+tempPrefix) {
		return fmt.Errorf("%q is not a valid key in the state", key)
	}
	return nil
}

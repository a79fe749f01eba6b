package catalogs

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/storage/amazon"
	"github.com/wapgate/wapgate/internal/storage/blobs"
)

// A grant is what a REST catalog sends with a table about reaching its files.
type grant struct {
	Config      map[string]string `json:"config"`
	Credentials []credential      `json:"storage-credentials"`
}

type credential struct {
	Prefix string            `json:"prefix"`
	Config map[string]string `json:"config"`
}

// credentialFor returns the credential with the longest prefix of a location, or the zero value.
func (g grant) credentialFor(location string) (best credential) {
	for _, c := range g.Credentials {
		if strings.HasPrefix(location, c.Prefix) && len(c.Prefix) >= len(best.Prefix) {
			best = c
		}
	}
	return best
}

func (g grant) layers() []map[string]string {
	layers := []map[string]string{g.Config}
	for _, c := range g.Credentials {
		layers = append(layers, c.Config)
	}
	return layers
}

// expiryKeys begin the keys that give the end of a credential, in milliseconds.
var expiryKeys = []string{"s3.session-token-expires-at-ms", "gcs.oauth2.token-expires-at", "adls.sas-token-expires-at-ms", "expiration-time"}

// renewAt is shortly before the first of the credentials expires. Those that don't say are taken to last an hour.
func (g grant) renewAt(now time.Time) time.Time {
	left := time.Hour
	for _, layer := range g.layers() {
		for key, value := range layer {
			if millis, err := strconv.ParseInt(value, 10, 64); hasAnyPrefix(key, expiryKeys) && err == nil && millis > 0 {
				left = min(left, time.UnixMilli(millis).Sub(now))
			}
		}
	}
	return now.Add(left - min(left/2, 5*time.Minute))
}

// vended opens the files of one table of a REST catalog.
//
// iceberg-go would let the table's own properties win over the catalog's. Whoever writes
// to a table can set those, and so could choose wapgate's role, or the server that gets its keys.
type vended struct {
	// shared has the catalog's properties.
	shared *storage
	// home is the location of the table's metadata.
	home string
	ask  func(context.Context) (grant, error)

	mu      sync.Mutex
	grant   grant
	renewAt time.Time
	// byPrefix holds the clients that the grant has opened.
	byPrefix map[scope]*storage
}

// A scope is the files that one set of properties opens.
type scope struct {
	prefix  string
	covered bool
}

func (v *vended) accept(g grant) {
	v.grant, v.renewAt, v.byPrefix = g, g.renewAt(time.Now()), map[scope]*storage{}
}

func (v *vended) client(ctx context.Context, location string) (iceio.IO, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if time.Now().After(v.renewAt) {
		g, err := v.ask(ctx)
		if err != nil {
			return nil, fmt.Errorf("renew the storage credentials for %s: %w", location, err)
		}
		v.accept(g)
		if now := time.Now(); v.renewAt.Before(now) {
			// The catalog's clock differs from ours. Asking for each file would not help.
			v.renewAt = now.Add(30 * time.Second)
		}
	}
	homeBucket, _, _ := blobs.Split(v.home)
	bucket, _, _ := blobs.Split(location)
	matched, atHome := v.grant.credentialFor(location), v.grant.credentialFor(v.home)
	if matched.Config == nil && bucket == homeBucket {
		matched = atHome
	}
	where := scope{matched.Prefix, matched.Config != nil || bucket == homeBucket}
	if v.byPrefix[where] == nil {
		props := amazon.Overlay(amazon.Overlay(v.shared.props, v.grant.Config), matched.Config)
		if !where.covered {
			// Another bucket is reached with the catalog's own login, and encrypted as the table is.
			encryption := amazon.Overlay(v.grant.Config, atHome.Config)
			maps.DeleteFunc(encryption, func(key, _ string) bool { return !amazon.IsEncryptionKey(key) })
			props = amazon.Overlay(v.shared.props, encryption)
		}
		v.byPrefix[where] = newStorage(props)
	}
	return v.byPrefix[where].client(ctx, location)
}

// files opens a table's files as its REST catalog says.
func (v *vended) files() table.FSysF {
	if _, _, ok := blobs.Split(v.home); !ok {
		return v.shared.files(v.home)
	}
	first := v.grant
	return func(ctx context.Context) (iceio.IO, error) { return &objects{ctx, v.client, first}, nil }
}

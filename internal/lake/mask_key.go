package lake

import (
	"slices"

	"github.com/apache/iceberg-go/table"
)

// KeyMaskKey is the property of a snapshot's summary that holds the id of the mask key
// under which the commit's writer made its tokens. Any engine may set it.
const KeyMaskKey = "wapgate.mask-key"

// KeyReloaded marks an import that replaced all of a table's rows, and itself made each of their tokens.
const KeyReloaded = "wapgate.reloaded"

// KeyCopiedTokens marks an import that made some of its tokens, and found others in its files. The key
// that it states says nothing of those.
const KeyCopiedTokens = "wapgate.copied-tokens"

// noteMaskKey records that a job which held a mask key wrote a branch's commits after a snapshot, or else all of them.
func (r *branchRecord) noteMaskKey(meta table.Metadata, branch string, after int64, id string) error {
	p, err := positionOf(meta, branch)
	if err != nil || id == "" {
		return err
	}
	earlier := 1 + slices.IndexFunc(p.unpublished, func(st step) bool { return st.Snapshot == after })
	for _, st := range p.unpublished[earlier:] {
		if r.MaskKeys == nil {
			r.MaskKeys = map[string][]string{}
		}
		r.MaskKeys[id] = append(r.MaskKeys[id], originOf(st.source))
	}
	return nil
}

// maskKeyOf returns the id that noteMaskKey recorded for a commit, or "".
func (r branchRecord) maskKeyOf(s *table.Snapshot) string {
	for id, origins := range r.MaskKeys {
		if slices.Contains(origins, originOf(s)) {
			return id
		}
	}
	return ""
}

// StatedMaskKeys returns what a branch's unpublished commits to a table hold under KeyMaskKey, oldest first. It reads no manifest.
func StatedMaskKeys(meta table.Metadata, branch string) ([]string, error) {
	p, err := positionOf(meta, branch)
	var stated []string
	for _, st := range p.unpublished {
		if id := st.Summary[KeyMaskKey]; id != "" {
			stated = append(stated, id)
		}
	}
	return stated, err
}

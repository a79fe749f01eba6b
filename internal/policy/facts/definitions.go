package facts

import "github.com/wapgate/wapgate/internal/report"

// Definitions holds the facts of the definitions gate. A publish on another table can shorten
// them, and must void no approval. The config's own digest holds what they change to.
type Definitions struct {
	Changes   []report.DefinitionChange `json:"changes" nodigest:"ledger" jsonschema:"How the rules for the changed tables differ from those that were last sealed. It is empty if no table changes."`
	Approvers []Approvers               `json:"approvers" nodigest:"ledger" jsonschema:"Who signs such changes: by the config, and by the setting as it was last sealed."`
}

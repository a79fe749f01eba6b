package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// BlockTitle says what a block records.
func BlockTitle(b *ledger.Block) string {
	switch b.Kind {
	case ledger.Publish:
		return "Published " + cmp.Or(b.Branch, "a change")
	case ledger.Rollback:
		return fmt.Sprint("Rolled back block ", b.Undoes)
	case ledger.Adopt:
		return "Adopted main as it was"
	case ledger.Access:
		return "Read restricted data"
	case ledger.KeyChange:
		deed := HandOverDeed(b)
		return strings.ToUpper(deed[:1]) + deed[1:]
	}
	return string(b.Kind)
}

// TablesOf names the tables that a block read or changed.
func TablesOf(b ledger.Block) []string {
	names := slices.Clone(b.Read)
	for _, t := range b.Tables {
		names = append(names, t.Name)
	}
	return names
}

// Signed is a block's signatures of one kind.
type Signed struct {
	// Kind is approval, waiver, lease, adoption or rotation.
	Kind string
	// Text is such as "Approved by cfo and coo".
	Text       string
	Signatures []ledger.Signature
}

// SignedAs gives the words that come before the signer of a kind of signature.
func SignedAs(kind string) string {
	return cmp.Or(map[string]string{
		"approval": "Approved by",
		"waiver":   "Finding waived by",
		"lease":    "Lease on restricted data granted by",
		"adoption": "Adopted by",
		"rotation": "Allowed by",
	}[kind], "Signed ("+kind+") by")
}

// SignedOf groups a block's signatures by what they meant.
func SignedOf(b *ledger.Block) []Signed {
	var groups []Signed
	for _, signature := range b.Signatures {
		i := slices.IndexFunc(groups, func(g Signed) bool { return g.Kind == signature.Kind })
		if i < 0 {
			i, groups = len(groups), append(groups, Signed{Kind: signature.Kind})
		}
		groups[i].Signatures = append(groups[i].Signatures, signature)
	}
	for i, group := range groups {
		var signers []string
		for _, signature := range group.Signatures {
			if !slices.Contains(signers, signature.Signer) {
				signers = append(signers, signature.Signer)
			}
		}
		groups[i].Text = SignedAs(group.Kind) + " " + Series(signers)
	}
	return groups
}

// Mark is something that sets a block apart.
type Mark struct {
	// Kind is erasure, definitions, partial, undone, or restored for a rollback that no longer stands.
	Kind string
	Text string
	// Block is the rollback that the mark is about, if it is about one.
	Block int64
}

// MarksOf returns the marks of a block that had these rollbacks.
func MarksOf(b *ledger.Block, undoneBy []ledger.Undoing) []Mark {
	var marks []Mark
	if b.Erasure {
		marks = append(marks, Mark{Kind: "erasure", Text: "Erasure"})
	}
	if len(ledger.DefinitionChanges(b)) > 0 {
		marks = append(marks, Mark{Kind: "definitions", Text: "Definitions changed"})
	}
	if len(b.Unlanded) > 0 {
		marks = append(marks, Mark{Kind: "partial", Text: "Partial: " + Series(b.Unlanded) + " did not land"})
	}
	for _, u := range undoneBy {
		mark := Mark{Kind: "undone", Text: undoneWords(u), Block: u.Block}
		if !u.Stands() {
			mark.Kind = "restored"
		}
		var inTurn []string
		for _, later := range u.UndoneBy {
			if later.Stands() {
				inTurn = append(inTurn, strings.ToLower(undoneWords(later)))
			}
		}
		if len(inTurn) > 0 {
			mark.Text += ", which was itself " + Series(inTurn)
		}
		marks = append(marks, mark)
	}
	return marks
}

func undoneWords(u ledger.Undoing) string {
	if u.Partial {
		return fmt.Sprint("Partly undone by block ", u.Block)
	}
	return fmt.Sprint("Undone by block ", u.Block)
}

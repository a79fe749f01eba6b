package publishing

import (
	"testing"

	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/resttest"
)

func TestABranchIsOpenUntilAllItsTablesHaveLanded(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.items.Branch("b").Append(row(3, 3))
	w.orders.Branch("b").Delete(laketest.Where("id", 1))
	w.approve("b")
	atFirstCommit(w.behindREST(resttest.Options{}), func(c commits, apply applier) int {
		w.orders.Main().Append(row(4, 4))
		return apply(c[:1])
	})
	w.wapgate(unsettled, "publish b")
	w.wapgate(done, "branch list --format json").says(`"state": "open"`)
	// This seals what landed, and the rest needs its own approval.
	w.wapgate(needsApproval, "publish b")
	w.wapgate(done, "branch list --format json").says(`"state": "open", "partly_published_as": 1`)
	w.approve("b")
	w.lands(2, "publish b")
	w.wapgate(done, "branch list --format json").says(`"state": "published", "published_as": 2`)
	w.wapgate(done, "eval b").says("PUBLISHED", "published as block 2")
	w.wapgate(blocked, "eval b --expect-table sales.orders").says("published as block 2")
}

func TestAnOwnerAloneRollsBackFromTheCommandLine(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.load("b", 3)
	w.lands(1, "publish b")
	w.rollBack("1", 2, "--as cfo")
	w.bothHold(1, 2)
	w.wapgate(done, "eval b").says("ROLLED BACK", "rolled back by block 2")
	w.wapgate(done, "eval rollback/1").says("cfo approved", "it published this change, as block 2")
	w.wapgate(done, "verify")
}
